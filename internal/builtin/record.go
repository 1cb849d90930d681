package builtin

import (
	"context"

	"example.com/loomtools/internal/confine/box"
	"example.com/loomtools/internal/history"
	"example.com/loomtools/internal/run/jobs"
	"example.com/loomtools/tool"
)

// beginRecording starts to record what a command changes. The recording is nil if
// commands can change nothing.
func (e *Engines) beginRecording(ctx context.Context, call history.Call) (*history.Recording, error) {
	sandbox := (*box.Box)(e.Sandbox)
	if e.History == nil || !sandbox.Policy().LetsCommandsWrite() {
		return nil, nil //nolint:nilnil // the nil recording is a usable one
	}
	call.Heard = sandbox.Hears(ctx)
	return e.History.Begin(ctx, call)
}

// record is beginRecording for a tool's command, which it ties to the recording.
func (e *Engines) record(ctx context.Context, req *tool.Request, spec *jobs.Spec, background bool) (*history.Recording, error) {
	recording, err := e.beginRecording(ctx, history.Call{
		Name:       req.Definition.Name,
		Detail:     spec.Label,
		ID:         req.Call.ID,
		Background: background,
		Progress:   progressLine(req),
	})
	if recording != nil {
		spec.Writes = recording.Listener()
		spec.Observer = recording
	}
	return recording, err
}
