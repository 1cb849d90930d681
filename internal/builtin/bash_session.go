package builtin

import (
	"example.com/loomtools/internal/run/jobs"
)

// enterSession makes a command start where the last one of the session ended, with its
// exported variables. leave must be called once it has run, and returns any notes.
func enterSession(e *Engines, in bashInput, spec *jobs.Spec) (leave func() []string, err error) {
	noNotes := func() []string { return nil }
	if !in.Session {
		return noNotes, nil
	}
	shell, err := e.Shell()
	if err != nil {
		return nil, err
	}
	withDir := in.Cwd == ""
	// A job ends long after the call, and a terminal leaves no way to report.
	if in.Background || in.TTY {
		spec.Args, err = jobs.ShellArgs(shell, e.Session.Script(in.Command, withDir))
		return noNotes, err
	}
	end, err := e.Session.Begin(e.Jobs, spec, shell, in.Command, withDir)
	return func() []string {
		if end() {
			return nil
		}
		return []string{"The directory and the variables are as they were before this command."}
	}, err
}

func restarted() *bashOutput {
	var p page
	p.printf("Restarted: the next command starts in the workspace root, with nothing exported. Jobs go on.")
	return &bashOutput{ExitCode: new(0), shown: p.shown()}
}
