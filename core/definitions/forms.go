package definitions

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/mqbench/mqbench/core/amqpjson"
	"github.com/mqbench/mqbench/internal/input"
)

// readDocument reads a file in any of the forms that hold definitions.
func readDocument(path string, stdin io.Reader) (*document, error) {
	data, err := input.Read(path, stdin, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	doc, name := newDocument(), input.Name(path)
	start := bytes.TrimSpace(data[:min(len(data), 1<<16)])
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("%s: the file is empty", name)
	case startsAsJSON.Match(start):
		// kubectl also writes resources as JSON, which is YAML.
		err = doc.read(amqpjson.NewReader(name, data))
		if err == nil && !doc.hasDefinitions && bytes.Contains(data, []byte(`"apiVersion"`)) {
			err = doc.readYAML(name, data)
		}
	default:
		err = doc.readYAML(name, data)
	}
	switch {
	case err == nil && doc.hasDefinitions:
		return doc, nil
	case err != nil && isTemplate.Match(data):
		return nil, fmt.Errorf("%w; if this is a Helm template, %s", err, howToRender)
	case err != nil && (doc.hasDefinitions || isManifest.Match(start)):
		return nil, err
	}
	for _, form := range otherForms {
		if form.sign.Match(start) {
			return nil, fmt.Errorf("%s: this is %s, not a definitions file; %s", name, form.name, form.advice)
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, fmt.Errorf(`%s: not a RabbitMQ definitions file: it has no "exchanges", "queues" or "bindings"; %s`, name, howToExport)
}

// startsAsJSON allows for comments, so that the error names them.
var startsAsJSON = regexp.MustCompile(`\A(#.*\s*)*([{\[]|//|/\*|\z)`)

var isTemplate = regexp.MustCompile(`\{\{-? *(\.|\$|if |range |with |include |template |define |tpl |toYaml |/\*)`)

var isManifest = regexp.MustCompile(`(?m)^apiVersion:|\A\{\s*"apiVersion"`)

const howToRender = "render it with `helm template`, and give the output"

const howToExport = "get definitions with `rabbitmqctl export_definitions FILE`, or from the management API at /api/definitions"

// otherForms are what people have to hand instead of definitions, known by their first 64 KiB. The first that fits counts.
var otherForms = []struct {
	sign         *regexp.Regexp
	name, advice string
}{
	{regexp.MustCompile(`\A(\x1f|PK\x03\x04)|\x00`), "an archive or other binary file", "unpack it, or " + howToExport},
	{isTemplate, "a Helm template", howToRender},
	{regexp.MustCompile(`\A\{\s*"error"\s*:`), "an error from the management API", "export again, as a user with the administrator tag"},
	{regexp.MustCompile(`\A(\[\s*)?\{[^}]*"(source_name|destination_kind)"`), "a listing from rabbitmqctl", howToExport},
	{regexp.MustCompile(`(?s)\A\[\s*\{.*"destination_type"`), "a list of bindings, as from /api/bindings", howToExport},
	{regexp.MustCompile(`\A(\[\s*)?\{[^}]*"routing_key"`), "a traffic file", "give it with --traffic"},
	{regexp.MustCompile(`(?s)\A(\[\s*\{.*"name"|\{.*"page_count")`), "a list of objects, as from /api/queues or /api/exchanges",
		howToExport},
	{regexp.MustCompile(`(?s)\A\{.*"runs"\s*:\s*\[\s*\{`), "a result file", "`mqbench report` shows it"},
	{regexp.MustCompile(`(?m)^(Listing \w+ |(source_)?name\t)|\t(exchange|queue|direct|fanout|topic|headers)(\t|\r?$)`),
		"a listing from rabbitmqctl", howToExport},
	{regexp.MustCompile(`(?m)^(\+--+\+|[┌├]─)`), "a table from rabbitmqadmin or rabbitmqctl", howToExport},
	{regexp.MustCompile(`(?m)^\s*resource\s+"rabbitmq_`), "Terraform", "apply it to a broker, and " + howToExport},
	{regexp.MustCompile(`\A<`), "HTML or XML", howToExport},
	{isManifest, "a Kubernetes manifest without a topology",
		"give the ConfigMap or Secret that holds the definitions, or the topology operator's resources"},
	{regexp.MustCompile(`(?m)^\s*image: *["']?\S*rabbitmq`), "a Compose or deployment file", "give the definitions file that it mounts"},
	{regexp.MustCompile(`(?m)^(definitions|workload|flows|services): `), "a scenario", "give it as the operand of `mqbench run`"},
	{regexp.MustCompile(`(?m)^[a-z_]+(\.\w+)* *= *\S|\A\[\s*\{\s*rabbit\s*,`), "a broker's configuration",
		"give the file that its load_definitions names, or " + howToExport},
}
