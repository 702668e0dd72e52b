package protocol

import "reflect"

// Takes reports whether the method has a parameter of this name.
func (s *Spec) Takes(parameter string) bool {
	return s.Request.Kind() == reflect.Struct && wireFields(s.Request)[parameter] != nil
}

// WithRun returns a copy of a request in which change has altered the Run.
// A request that embeds no Run comes back as it is.
func WithRun(request any, change func(*Run)) any {
	changed := reflect.New(reflect.TypeOf(request))
	changed.Elem().Set(reflect.ValueOf(request))
	if running, ok := changed.Interface().(interface{ runToChange() *Run }); ok {
		change(running.runToChange())
	}
	return changed.Elem().Interface()
}

func (r *Run) runToChange() *Run { return r }
