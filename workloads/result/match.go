package result

// A MatchFile is the outcome of timing matchers alone.
type MatchFile struct {
	Format      int         `json:"format"`
	Environment Environment `json:"environment"`
	Command     []string    `json:"command"`
	Swept       []string    `json:"swept,omitempty"`
	Runs        []MatchRun  `json:"runs"`
}

// A MatchRun is one measurement of one matcher on one set of bindings and keys.
// Runs with equal Params are repeats.
type MatchRun struct {
	Params          Params  `json:"params"`
	NsPerMatch      float64 `json:"ns_per_match"`
	AllocsPerMatch  float64 `json:"allocs_per_match"`
	BytesPerBinding float64 `json:"bytes_per_binding"`
	NsPerBind       float64 `json:"ns_per_bind"`
	NsPerUnbind     float64 `json:"ns_per_unbind"`
	MatchesPerKey   float64 `json:"matches_per_key"`
	Bindings        int     `json:"bindings"`
	Keys            int     `json:"keys"`
}
