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

// A MatchCell is one combination of settings, with the medians of its repeats.
type MatchCell struct {
	Params     Params
	NsPerMatch Estimate

	AllocsPerMatch, BytesPerBinding, NsPerBind, NsPerUnbind, MatchesPerKey float64
}

// Cells groups the runs by their Params, in order of first appearance.
func (f *MatchFile) Cells() []*MatchCell {
	var cells []*MatchCell
	for _, runs := range Group(f.Runs, func(r MatchRun) Params { return r.Params }) {
		cells = append(cells, &MatchCell{
			Params:          runs[0].Params,
			NsPerMatch:      Estimated(runs, func(r MatchRun) float64 { return r.NsPerMatch }),
			AllocsPerMatch:  Estimated(runs, func(r MatchRun) float64 { return r.AllocsPerMatch }).Median,
			BytesPerBinding: Estimated(runs, func(r MatchRun) float64 { return r.BytesPerBinding }).Median,
			NsPerBind:       Estimated(runs, func(r MatchRun) float64 { return r.NsPerBind }).Median,
			NsPerUnbind:     Estimated(runs, func(r MatchRun) float64 { return r.NsPerUnbind }).Median,
			MatchesPerKey:   Estimated(runs, func(r MatchRun) float64 { return r.MatchesPerKey }).Median,
		})
	}
	return cells
}
