package fold

// ChildrenPerRun is how many boxes of children a quota allows for each run that it allows.
const ChildrenPerRun = 4

// Boxes counts those of one tenant. Children are counted apart: if they shared
// their parents' quota, a tenant that had filled it could call no tool.
type Boxes struct{ Runs, Children uint64 }

// With is the count after the run has a box too.
func (b Boxes) With(run *Run) Boxes {
	if run.Request.Parent != nil {
		b.Children++
	} else {
		b.Runs++
	}
	return b
}

// Admit reports whether a quota leaves room for the run beside b. Zero is no quota.
func (b Boxes) Admit(run *Run, maxRuns uint32) bool {
	if run.Request.Parent != nil {
		return maxRuns == 0 || b.Children < ChildrenPerRun*uint64(maxRuns)
	}
	return maxRuns == 0 || b.Runs < uint64(maxRuns)
}
