// Package machine reads what the operating system knows of this process and its processor.
package machine

import (
	"os"
	"regexp"
)

// Processor returns the processor's model name, where the system has a /proc that gives it.
func Processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`(?m)^model name\s*: (.*)$`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return ""
}
