package main

import (
	"strconv"
	"strings"
)

// passwordVariable names the environment variable with the password for URLs that have none.
const passwordVariable = "MQBENCH_PASSWORD"

// hideSecrets removes the passwords of URLs among args from a message, which
// may quote any argument that was given in the wrong place.
func hideSecrets(message string, args []string) string {
	for _, arg := range args {
		_, address, isURL := strings.Cut(arg, "://")
		at := strings.LastIndex(address, "@")
		if !isURL || at < 0 {
			continue
		}
		if _, password, found := strings.Cut(address[:at], ":"); found {
			quoted := strconv.Quote(password)
			message = strings.NewReplacer(":"+password+"@", "@", ":"+quoted[1:len(quoted)-1]+"@", "@").Replace(message)
		}
	}
	return message
}
