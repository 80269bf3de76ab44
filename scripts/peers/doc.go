// Package peers holds benchmarks that time mqbench and its fastest peers on the
// same inputs in one run. It is a module of its own, so that mqbench does not
// depend on them.
package peers
