package box

import "context"

// unsupervised is the limit of a sandbox whose commands cannot be heard.
const unsupervised = "Commands cannot be supervised here, since another program holds seccomp's one listener or " +
	"tracing is forbidden. So git config is not vetted, and landlock mode has neither a loopback nor a proxy."

// Hears reports whether a command's Writes will hear of its changes. They do not
// with the sandbox off, on macOS, or where seccomp has no listener to give.
func (b *Box) Hears(ctx context.Context) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	live, err := b.ensureSession(ctx)
	return err == nil && live.isSupervised()
}

// isSupervised asks the first runner, which is then kept for a command. The box is locked.
func (live *session) isSupervised() bool {
	if live.supervised == nil {
		runner, err := live.runner()
		if err != nil {
			return false
		}
		supervised, err := runner.Supervised()
		if err != nil {
			runner.Close()
			return false
		}
		live.supervised = &supervised
		live.idle = append(live.idle, runner)
	}
	return *live.supervised
}
