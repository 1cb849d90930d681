package box

import (
	"strings"
	"testing"
)

// forecast returns the warnings that a sandbox gives at the start, a line each.
func (f *fixture) forecast() (warnings *strings.Builder) {
	warnings = new(strings.Builder)
	f.sandbox().WarnWith(func(text string) { warnings.WriteString(text + "\n") })
	f.box.Forecast()
	if f.box.session != nil {
		f.Error("the forecast set the sandbox up")
	}
	return warnings
}

func TestWhatCannotBeEnforcedIsReportedAtTheStart(t *testing.T) {
	t.Parallel()
	homeAsRoot := func(f *fixture) {
		f.write("home/.ssh/id", "fake")
		f.config.Root = f.path("home")
	}
	for _, c := range []struct {
		mode    Mode
		prepare func(*fixture)
		want    string
	}{
		{Namespaces, hide(".env"), ""},
		{Namespaces, homeAsRoot, ""},
		{Landlock, func(*fixture) {}, ""},
		{Landlock, hide(".env"), "cannot enforce --hide"},
		{Landlock, homeAsRoot, "cannot hide"},
		{Landlock, func(f *fixture) { f.config.Protect = []string{f.path("ws/file")} }, ""},
		{Off, hide(".env"), "--hide"},
		{Off, func(f *fixture) { f.config.MaxTmp = 1 << 20 }, "--max-tmp"},
	} {
		f := newFixture(t, c.mode)
		c.prepare(f)
		if got := f.forecast().String(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.mode, got, c.want)
		}
	}
}
