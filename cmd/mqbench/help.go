package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// groupAnnotation is the key under which a flag names its part of the help.
const groupAnnotation = "group"

const helpWidth = 110

func overview() string {
	var page strings.Builder
	page.WriteString("mqbench benchmarks routing and load on its embedded AMQP-style broker, or on a real RabbitMQ.\n\n")
	page.WriteString("Usage: mqbench COMMAND [FLAGS]\n\nCommands:\n")
	for _, c := range commands() {
		fmt.Fprintf(&page, "  %-9s %s\n", c.name, c.summary)
	}
	page.WriteString("\nExamples:\n")
	for _, c := range commands() {
		fmt.Fprintf(&page, "  %s\n", c.examples[0])
	}
	page.WriteString("\n\"mqbench help COMMAND\" lists a command's flags, and \"mqbench --version\" prints the version.\n")
	page.WriteString("Exit status: 0 fine, 1 a finding, 2 bad usage or input, 3 could not finish, 130 interrupted.\n")
	return page.String()
}

func (c command) help(flags *pflag.FlagSet) string {
	var page strings.Builder
	fmt.Fprintf(&page, "%s\n\nUsage: %s [FLAGS]\n", c.summary, strings.TrimSpace("mqbench "+c.name+" "+c.operands))
	if c.details != "" {
		fmt.Fprintf(&page, "\n%s\n", strings.TrimSpace(c.details))
	}
	var titles []string
	groups := map[string]*pflag.FlagSet{}
	flags.VisitAll(func(f *pflag.Flag) {
		title := slices.Concat(f.Annotations[groupAnnotation], []string{"Output and options"})[0]
		if groups[title] == nil {
			titles, groups[title] = append(titles, title), pflag.NewFlagSet(title, pflag.ContinueOnError)
			groups[title].SortFlags = false
		}
		groups[title].AddFlag(f)
	})
	for _, title := range titles {
		fmt.Fprintf(&page, "\n%s:\n%s", title, groups[title].FlagUsagesWrapped(helpWidth))
	}
	fmt.Fprintf(&page, "\nExamples:\n  %s\n", strings.Join(c.examples, "\n  "))
	return page.String()
}
