package main

import (
	"strconv"
	"strings"

	"github.com/mqbench/mqbench/workloads/rabbitmq"
)

// passwordVariable names the environment variable with the password for URLs that have none.
const passwordVariable = "MQBENCH_PASSWORD"

// hideSecrets removes the passwords of URLs among args from a message, which
// may quote any argument that was given in the wrong place.
func hideSecrets(message string, args []string) string {
	for _, arg := range args {
		_, address, isURL := strings.Cut(arg, "://")
		if !isURL {
			continue
		}
		// The scheme is left out of the search, as a flag's name may come before it.
		url := "://" + address
		message = replaceQuoted(message, url, strings.TrimPrefix(rabbitmq.Redact("amqp"+url), "amqp"))
		// A message may also quote only a part of the URL, such as one item of a list.
		login := address[:max(strings.LastIndex(address, "@"), 0)]
		if _, password, found := strings.Cut(login, ":"); found {
			message = replaceQuoted(message, ":"+password+"@", "@")
		}
	}
	return message
}

// replaceQuoted replaces a text both as it is and as %q would write it.
func replaceQuoted(message, secret, safe string) string {
	escaped := func(s string) string {
		quoted := strconv.Quote(s)
		return quoted[1 : len(quoted)-1]
	}
	return strings.NewReplacer(secret, safe, escaped(secret), escaped(safe)).Replace(message)
}
