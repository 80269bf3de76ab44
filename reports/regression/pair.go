package regression

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/internal/units"
	"github.com/mqbench/mqbench/workloads/result"
)

// fitted are the settings that mqbench chooses for each cell unless they are given, so two versions can differ in them.
var fitted = []string{"warmup", "in-flight"}

// pair matches cells with equal settings, apart from fitted ones that neither file sweeps.
// Where there are none, it matches cells of one workload that agree in every swept setting,
// so that the effect of changing another setting can be tested.
func (c *Comparison) pair(before, after *result.File, newCells []*result.Cell) {
	c.Swept = slices.Clone(after.Swept)
	for _, name := range before.Swept {
		if !slices.Contains(c.Swept, name) {
			c.Swept = append(c.Swept, name)
		}
	}
	oldCells := before.Cells()
	oldOnly, newOnly := c.match(oldCells, newCells, func(p result.Params) string {
		p = maps.Clone(p)
		maps.DeleteFunc(p, func(name string, _ result.Value) bool {
			return slices.Contains(fitted, name) && !slices.Contains(c.Swept, name)
		})
		return p.Key()
	})
	if len(c.Pairs) == 0 {
		identity := append(slices.Clone(c.Swept), "workload")
		oldOnly, newOnly = c.match(oldCells, newCells, func(p result.Params) string { return p.Only(identity).Key() })
	}
	if len(c.Pairs) > 0 {
		shown := c.Pairs[max(0, slices.IndexFunc(c.Pairs, func(p Pair) bool { return p.Old.Params.Key() != p.New.Params.Key() }))]
		c.remarkOnSettings("The settings differ", shown.Old, shown.New)
	} else {
		c.remarkOnSettings("The first cells differ", oldCells[0], newCells[0])
	}
	c.remarkOnUnpaired("old", oldOnly)
	c.remarkOnUnpaired("new", newOnly)
}

// match pairs the cells whose keys are equal, and returns those left over.
func (c *Comparison) match(oldCells, newCells []*result.Cell, key func(result.Params) string) (oldOnly, newOnly []*result.Cell) {
	waiting := map[string]*result.Cell{}
	for _, cell := range slices.Backward(oldCells) {
		waiting[key(cell.Params)] = cell
	}
	paired := map[*result.Cell]bool{}
	for _, cell := range newCells {
		old := waiting[key(cell.Params)]
		if old == nil || paired[old] {
			newOnly = append(newOnly, cell)
			continue
		}
		paired[old] = true
		c.Pairs = append(c.Pairs, Pair{Label: cell.Params.Label(c.Swept), Old: old, New: cell})
	}
	return slices.DeleteFunc(slices.Clone(oldCells), func(cell *result.Cell) bool { return paired[cell] }), newOnly
}

func (c *Comparison) remarkOnSettings(opening string, before, after *result.Cell) {
	var changes []string
	for _, name := range before.Params.Differing(after.Params) {
		changes = append(changes, change(name, before.Params[name].Text, after.Params[name].Text))
	}
	if changes != nil {
		c.Remarks = append(c.Remarks, opening+": "+strings.Join(changes, "; ")+".")
	}
}

func (c *Comparison) remarkOnUnpaired(side string, cells []*result.Cell) {
	var names []string
	for _, cell := range cells {
		names = append(names, cmp.Or(cell.Params.Label(c.Swept), "its one cell"))
	}
	if names != nil {
		c.Remarks = append(c.Remarks, fmt.Sprintf("Only in the %s file, and so not compared: %s.", side, text.Enumerate(names)))
	}
}

func change(name, before, after string) string {
	return fmt.Sprintf("%s was %s and is %s", name, cmp.Or(before, "unset"), cmp.Or(after, "unset"))
}

// environments points out what differs besides the settings.
func environments(before, after *result.File) []string {
	share := func(f *result.File) string {
		if f.Instance != nil && f.Instance.Count > 1 {
			return "that of instance " + f.Instance.String()
		}
		return "that of " + units.Plural(max(f.Merged, 1), "process", "processes")
	}
	x, y := before.Environment, after.Environment
	var changes []string
	for _, fact := range [][3]string{
		{"the broker", x.Broker, y.Broker}, {"the processor", x.CPU, y.CPU},
		{"the number of cores", units.Count(x.Cores), units.Count(y.Cores)},
		{"the system", x.OS + "/" + x.Arch, y.OS + "/" + y.Arch},
		{"mqbench", x.Version, y.Version}, {"Go", x.Go, y.Go}, {"the load", share(before), share(after)},
	} {
		if fact[1] != fact[2] {
			changes = append(changes, change(fact[0], fact[1], fact[2]))
		}
	}
	if changes == nil {
		return nil
	}
	return []string{"The environments differ: " + strings.Join(changes, "; ") + "."}
}
