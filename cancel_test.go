package loomtools_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
	"example.com/loomtools/sandbox"
	"example.com/loomtools/tool"
)

// longCall is a call that would go on for many seconds, or for ever.
type longCall struct {
	tool, work string
	// prepare fills the workspace, and returns the arguments.
	prepare func(s *stage) args
}

// stage is a workspace in which every tool is on offer. Its web services and its
// language server never answer.
type stage struct {
	*loomtools.Toolset
	t   *testing.T
	web string
	// release ends what prepare has put in the call's way.
	release func()
}

func newStage(t *testing.T) *stage {
	web := testkit.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/unfolding" {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, strings.Repeat("<div>", 60), strings.Repeat("<p>some words, and more", 20_000))
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // only then is a hang-up noticed
		<-r.Context().Done()
	}))
	options := loomtools.Options{
		Env:       []string{"LOOM_SERVER_URL=" + web.URL},
		Sandbox:   sandbox.Policy{AllowNet: []string{web.Listener.Addr().String()}},
		Languages: []loomtools.Language{{Name: "mute", Extensions: []string{".mute"}, Args: []string{"sh", "-c", "cat >/dev/null"}}},
		Commands: []loomtools.Command{{
			Definition: tool.Definition{Name: "custom", Description: "Sleeps.", InputSchema: []byte(`{"type":"object"}`)},
			Args:       []string{"sleep", "60"},
		}},
	}
	return &stage{Toolset: open(t, options), t: t, web: web.URL, release: func() {}}
}

func (s *stage) write(name, contents string) {
	testkit.Write(s.t, s.Root(), map[string]string{name: contents})
}

// needSandbox also starts it, so that a call is cancelled in its own work.
func needSandbox(t *testing.T, tools *loomtools.Toolset) {
	if _, err := tools.Sandbox().Status(t.Context()); err != nil {
		testkit.Unconfined(t, err)
	}
}

// withManyRules makes each of many names cost a try of each of 100,000 rules, which
// have too little literal text to be indexed.
func (s *stage) withManyRules(arguments args) args {
	var rules strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&rules, "*n*[%d]?x*\n", i)
	}
	s.write(".gitignore", rules.String())
	for i := range 500 {
		s.write(fmt.Sprintf("d%d/%s%d", i%5, strings.Repeat("n", 60), i), "")
	}
	return arguments
}

// withEndlessFile makes "endless" a text file of 256 GiB, which takes no space.
func (s *stage) withEndlessFile(arguments args) args {
	s.write("endless", strings.Repeat("line\n", 20_000))
	testkit.Must(s.t, os.Truncate(filepath.Join(s.Root(), "endless"), 256<<30))
	return arguments
}

// whileLocked locks the workspace as another process's write does.
func (s *stage) whileLocked(arguments args) args {
	root, err := os.Open(s.Root())
	testkit.Must(s.t, err)
	testkit.Must(s.t, syscall.Flock(int(root.Fd()), syscall.LOCK_EX))
	s.release = func() { root.Close() }
	return arguments
}

func (s *stage) withMuteServer(arguments args) args {
	needSandbox(s.t, s.Toolset)
	s.write("a.mute", "func name() {}\n")
	return arguments
}

var longCalls = []longCall{
	{"read_file", "seeking a line", func(s *stage) args { return s.withEndlessFile(args{"path": "endless", "offset": 1 << 30}) }},
	{"read_file", "decoding an image", func(s *stage) args {
		var file bytes.Buffer
		blank := image.NewPaletted(image.Rect(0, 0, 7000, 7000), color.Palette{color.Black, color.White})
		testkit.Must(s.t, (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, blank))
		s.write("a.png", file.String())
		return args{"path": "a.png"}
	}},
	{"read_file", "starting the PDF engine", func(s *stage) args {
		s.write("a.pdf", "%PDF-1.4\n")
		return args{"path": "a.pdf"}
	}},
	{"list_files", "under many rules", func(s *stage) args { return s.withManyRules(args{"recursive": true}) }},
	{"grep", "under many rules", func(s *stage) args { return s.withManyRules(args{"pattern": "x"}) }},
	{"grep", "matching one long line", func(s *stage) args {
		s.write("long", strings.Repeat("é", 2<<20))
		return args{"pattern": `(\pL{1,30}){30}\d`}
	}},
	{"grep", "matching across lines", func(s *stage) args {
		s.write("long", strings.Repeat("é\n", 1<<20))
		return args{"pattern": `(?s)(.{1,30}){30}\d`, "multiline": true}
	}},
	{"edit_file", "editing", func(s *stage) args {
		s.write("long", strings.Repeat("a\n", 1<<20))
		thereAndBack := []args{{"old_str": "a", "new_str": "b", "replace_all": true}, {"old_str": "b", "new_str": "a", "replace_all": true}}
		return args{"path": "long", "edits": slices.Repeat(thereAndBack, 1000)}
	}},
	{"write_file", "waiting for the lock", func(s *stage) args { return s.whileLocked(args{"path": "b", "content": "b"}) }},
	{"apply_patch", "patching", func(s *stage) args {
		s.write("long", strings.Repeat("a\n", 4<<20)+"end\n")
		return args{"patch": "*** Begin Patch\n" + strings.Repeat("*** Update File: long\n@@\n end\n+more\n", 5000) + "*** End Patch"}
	}},
	{"undo", "waiting for the lock", func(s *stage) args {
		testkit.OK[args](s.t, s, "write_file", args{"path": "b", "content": "b"})
		return s.whileLocked(args{})
	}},
	{"code", "waiting for a server", func(s *stage) args {
		return s.withMuteServer(args{"action": "references", "symbol": "name", "path": "a.mute", "line": 1})
	}},
	{"code", "under many rules", func(s *stage) args { return s.withMuteServer(s.withManyRules(args{"action": "diagnostics"})) }},
	{"rename", "waiting for a server", func(s *stage) args {
		return s.withMuteServer(args{"symbol": "name", "new_name": "other", "path": "a.mute", "line": 1})
	}},
	{"bash", "running", func(s *stage) args {
		needSandbox(s.t, s.Toolset)
		return args{"command": "sleep 60"}
	}},
	{"bash", "under many rules", func(s *stage) args {
		needSandbox(s.t, s.Toolset)
		return s.withManyRules(args{"command": "sleep 60"})
	}},
	{"job", "waiting", func(s *stage) args {
		needSandbox(s.t, s.Toolset)
		testkit.OK[args](s.t, s, "bash", args{"command": "sleep 60", "background": true})
		return args{"action": "wait", "id": "1"}
	}},
	{"custom", "running", func(s *stage) args {
		needSandbox(s.t, s.Toolset)
		return args{}
	}},
	{"web_search", "waiting for an answer", func(*stage) args { return args{"query": "q"} }},
	{"oracle", "waiting for an answer", func(*stage) args { return args{"query": "q"} }},
	{"web_fetch", "waiting for an answer", func(s *stage) args { return args{"url": s.web} }},
	{"web_fetch", "converting", func(s *stage) args { return args{"url": s.web + "/unfolding"} }},
}

func TestEveryToolStopsWithinASecondOfCancellation(t *testing.T) {
	for _, status := range newStage(t).Status() {
		if !slices.ContainsFunc(longCalls, func(c longCall) bool { return c.tool == status.Name }) {
			t.Errorf("%s needs a case in longCalls", status.Name)
		}
	}
	for _, c := range longCalls {
		t.Run(c.tool+" "+c.work, func(t *testing.T) {
			t.Parallel()
			// A busy machine can stall one attempt. Work that goes on is late every time.
			var late []time.Duration
			for range 3 {
				took := c.timeToStop(t, 200*time.Millisecond)
				if took < time.Second {
					return
				}
				late = append(late, took)
			}
			t.Errorf("it, or the write after it, went on for %v", late)
		})
	}
}

// timeToStop cancels the call in mid-work, and times its end and one more call.
func (c longCall) timeToStop(t *testing.T, headStart time.Duration) time.Duration {
	s := newStage(t)
	arguments := c.prepare(s)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := make(chan time.Time, 1)
	time.AfterFunc(headStart, func() {
		cancelled <- time.Now()
		cancel()
	})
	outcome := testkit.Call(ctx, s, c.tool, arguments)
	s.release()
	if outcome.OK() && headStart > 50*time.Millisecond { // this machine is fast
		return c.timeToStop(t, headStart/2)
	}
	if outcome.OK() || outcome.Err.Kind != tool.Canceled {
		t.Fatalf("it was not cancelled in mid-work: %.300s", outcome.Text)
	}
	testkit.OK[args](t, s, "write_file", args{"path": "later", "content": "x"})
	return time.Since(<-cancelled)
}
