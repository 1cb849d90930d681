package helper

import "example.com/loomtools/internal/confine/plan"

// RefreshOverlays has the first view's overlays, which later views share, show what
// has changed below them. It returns the targets of those that are no longer mounted.
func (in *Init) RefreshOverlays(overlays []plan.Mount) (gone []string) {
	request := initRequest{Op: opRefresh}
	for _, m := range overlays {
		request.Targets = append(request.Targets, m.Target)
	}
	reply, _, _ := in.call(request) // a lost init is started again, with new overlays
	return reply.Failed
}

// InnerPID returns the runner's process id as the init sees it.
func (r *Runner) InnerPID() int { return r.pid }
