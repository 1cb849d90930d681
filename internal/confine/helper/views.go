package helper

import (
	"errors"

	"example.com/loomtools/internal/confine/kernel"
	"example.com/loomtools/internal/confine/plan"
)

// NewView returns the same init under another plan: its guards and its runners are
// that plan's. Where an init can have only one plan, it starts a second init.
func (in *Init) NewView(p *plan.Plan) (*Init, error) {
	if !kernel.HasViews {
		return StartInit(p)
	}
	reply, _, err := in.call(initRequest{Op: opNewView, Plan: p})
	if err != nil {
		return nil, err
	}
	return &Init{NotOverlaid: reply.Failed, initConn: in.initConn, view: reply.View}, nil
}

// DropView gives up a view that a newer one has replaced.
func (in *Init) DropView() {
	if !kernel.HasViews {
		in.Close()
		return
	}
	_, _, _ = in.call(initRequest{Op: opDropView}) // a lost init has no views
}

var errNoView = errors.New("the sandbox has no such view")

// view returns a confinement by its number. The first is 0.
func (p *initProcess) view(number int) (*kernel.Confinement, error) {
	if number == 0 {
		return &p.confinement, nil
	}
	if view, ok := p.views[number]; ok {
		return view, nil
	}
	return nil, errNoView
}

func (p *initProcess) newView(planned *plan.Plan) (reply initReply, err error) {
	view, failed, err := p.confinement.NewView(planned)
	if err != nil {
		return initReply{}, err
	}
	p.lastView++
	p.views[p.lastView] = view
	return initReply{View: p.lastView, Failed: failed}, nil
}

// dropView keeps the first view, from which the others take their overlays.
func (p *initProcess) dropView(number int) {
	if view, ok := p.views[number]; ok {
		view.Close()
		delete(p.views, number)
	}
}

func (p *initProcess) guard(number int, guards []plan.Guard) error {
	view, err := p.view(number)
	if err != nil {
		return err
	}
	return view.Guard(guards)
}
