package protocol

import "reflect"

// Takes reports whether the method has a parameter of this name.
func (s *Spec) Takes(parameter string) bool {
	return s.Request.Kind() == reflect.Struct && wireFields(s.Request)[parameter] != nil
}

// WithRun returns a copy of a request in which change has altered the Run.
// A request that embeds no Run comes back as it is.
func WithRun(request any, change func(*Run)) any {
	return withChange(request, func(running interface{ runToChange() *Run }) { change(running.runToChange()) })
}

// withChange copies a request, and calls change with a pointer to the copy if that implements Part.
func withChange[Part any](request any, change func(Part)) any {
	changed := reflect.New(reflect.TypeOf(request))
	changed.Elem().Set(reflect.ValueOf(request))
	if part, ok := changed.Interface().(Part); ok {
		change(part)
	}
	return changed.Elem().Interface()
}

func (r *Run) runToChange() *Run { return r }

// RequirePlan refuses a dry run that found messages to act on and gave no plan, as an agent of the first release does.
func (c Counts) RequirePlan() error {
	if c.Plan != "" || c.Chosen() == 0 {
		return nil
	}
	return Errorf(CodeInternal, "the dry run gave no plan, so a change could take other messages than it showed").
		WithHint("upgrade the agent to this release")
}

// Chosen is how many of the matches were not skipped. Of a dry run, it is the number that its plan covers.
func (c Counts) Chosen() int {
	chosen := c.Matched
	for _, skipped := range c.Skipped {
		chosen -= skipped
	}
	return chosen
}
