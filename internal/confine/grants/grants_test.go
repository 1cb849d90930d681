package grants

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/loomtools/internal/testkit"
)

func newStore(t *testing.T) *Store { return NewStore(testkit.Dir(t, nil), testkit.Dir(t, nil)) }

func open(t *testing.T, config Config) *Set {
	config.Logger = slog.New(slog.DiscardHandler)
	s := Open(config)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	return s
}

func host(name string) Need { return Need{Grant{Net, name}, true} }

// answering returns an asker that always answers so, and the count of its questions.
func answering(answer Answer) (Asker, *atomic.Int32) {
	asked := new(atomic.Int32)
	return func(context.Context, Question) (Answer, error) {
		asked.Add(1)
		return answer, nil
	}, asked
}

// silent is an asker that never answers. It sends the context of each question.
func silent(asked chan<- context.Context) Asker {
	return func(ctx context.Context, _ Question) (Answer, error) {
		asked <- ctx
		<-ctx.Done()
		return Yes, nil
	}
}

func apply(t *testing.T, store *Store, order Order) Effect {
	t.Helper()
	effect, err := store.Apply(order)
	testkit.Must(t, err)
	return effect
}

func report(t *testing.T, store *Store) Report {
	t.Helper()
	r, err := store.Report()
	testkit.Must(t, err)
	return r
}

func TestAnOrderReachesEveryOpenSetOfItsWorkspace(t *testing.T) {
	store := newStore(t)
	other := NewStore(filepath.Dir(store.dir), testkit.Dir(t, nil))
	flag, g := Grant{Env, "A"}, Grant{Net, "a.test"}
	first, second := open(t, Config{Store: store, Flags: []Grant{flag}}), open(t, Config{Store: store})
	elsewhere := open(t, Config{Store: other})
	var heard []Order
	first.Observe(func(orders []Order) { heard = append(heard, orders...) })

	if effect := apply(t, store, Order{Allow, g, Ordered}); effect != (Effect{2, true}) {
		t.Errorf("%+v", effect)
	}
	later := open(t, Config{Store: store})
	for s, want := range map[*Set]Verdict{first: Granted, second: Granted, elsewhere: Unanswered, later: Unanswered} {
		if got := s.Standing(g); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	apply(t, store, Order{Action: Revoke, Grant: flag})
	first.Sync()
	if want := []Order{{Allow, g, Ordered}, {Action: Revoke, Grant: flag}}; !slices.Equal(heard, want) {
		t.Errorf("%v", heard)
	}
	if effect := apply(t, store, Order{Action: Revoke, Grant: flag}); effect.Changed {
		t.Error("it was revoked twice")
	}
}

func TestOrdersAtOnceAreAllKept(t *testing.T) {
	store := newStore(t)
	s := open(t, Config{Store: store})
	var all sync.WaitGroup
	for i := range 10 {
		all.Go(func() { apply(t, store, Order{Allow, Grant{Env, fmt.Sprint("A", i)}, Ordered}) })
		all.Go(func() { _, _ = s.Apply(Order{Allow, Grant{Env, fmt.Sprint("B", i)}, Ordered}) })
	}
	all.Wait()
	s.Sync()
	if got := s.Values()[Env]; len(got) != 20 {
		t.Error(got)
	}
}

func TestAKilledToolsetIsNotOpen(t *testing.T) {
	store := newStore(t)
	s := open(t, Config{Store: store, Flags: []Grant{{Env, "A"}}})
	s.file.Close() // as the kernel would
	s.file = nil
	if r := report(t, store); r.Open != 0 || len(r.Granted) > 0 {
		t.Errorf("%+v", r)
	}
	if left, _ := os.ReadDir(store.openDir()); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAlways(t *testing.T) {
	store, dir := newStore(t), testkit.Dir(t, nil)
	g, gone := Grant{Dir, dir}, Grant{Write, filepath.Join(dir, "gone")}
	apply(t, store, Order{Allow, g, Always})
	apply(t, store, Order{Allow, gone, Always})
	if values := open(t, Config{Store: store}).Values(); !slices.Equal(values[Dir], []string{dir}) || len(values[Write]) > 0 {
		t.Error(values)
	}
	apply(t, store, Order{Action: Revoke, Grant: g})
	if values := open(t, Config{Store: store}).Values(); len(values) > 0 {
		t.Error(values)
	}
}

// Users keep this file from release to release.
func TestTheFormatOfAlways(t *testing.T) {
	store := newStore(t)
	const stored = `{"version":%d,"workspace":"/w","items":[{"kind":"net","value":"a.test"}]}`
	for version, want := range map[int]Verdict{1: Granted, 2: Unanswered} {
		text := fmt.Sprintf(stored, version)
		testkit.Write(t, filepath.Dir(store.alwaysFile()), map[string]string{filepath.Base(store.alwaysFile()): text})
		if got := open(t, Config{Store: store}).Standing(Grant{Net, "a.test"}); got != want {
			t.Errorf("version %d: %v", version, got)
		}
		_, err := store.Apply(Order{Allow, Grant{Env, "A"}, Always})
		after, _ := os.ReadFile(store.alwaysFile())
		if isNewer := version > 1; isNewer != (err != nil) || isNewer != (string(after) == text) {
			t.Errorf("version %d: %v, and the file has %s", version, err, after)
		}
	}
}

func TestASetWorksWithoutItsStore(t *testing.T) {
	ask, _ := answering(YesAlways)
	s := open(t, Config{Store: NewStore("/dev/null/state", "/w"), Ask: ask})
	if s.Request(t.Context(), host("a.test")) != Granted || len(s.Values()[Net]) != 1 {
		t.Error(s.Values())
	}
}

func TestNobodyIsAskedTwice(t *testing.T) {
	for answer, want := range map[Answer]Verdict{No: Declined, Yes: Granted, YesAlways: Granted} {
		store := newStore(t)
		ask, asked := answering(answer)
		s := open(t, Config{Store: store, Ask: ask})
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				if got := s.Request(t.Context(), host("a.test")); got != want {
					t.Errorf("answer %v: %v", answer, got)
				}
			})
		}
		all.Wait()
		s.Request(t.Context(), host("a.test:8080"))
		kept := open(t, Config{Store: store}).Standing(Grant{Net, "a.test"}) == Granted
		if asked.Load() != 1 || kept != (answer == YesAlways) {
			t.Errorf("answer %v: asked %d times, and kept is %v", answer, asked.Load(), kept)
		}
	}
}

func TestWhatIsNotAsked(t *testing.T) {
	ask, asked := answering(Yes)
	store := newStore(t)
	ctx := WithCall(WithAsker(t.Context(), ask), "1", "bash", func() string { return "curl" })
	verdicts := []Verdict{
		open(t, Config{Store: store, Ask: ask, NeverAsk: true}).Request(ctx, host("a.test")),
		open(t, Config{Store: store}).Request(t.Context(), host("b.test")),
		open(t, Config{Store: store, Flags: []Grant{{Write, "/a"}}}).Request(ctx, Need{Grant: Grant{Write, "/a/.ssh"}}),
	}
	if asked.Load() > 0 || slices.Max(verdicts) != Unanswered {
		t.Errorf("asked %d times: %v", asked.Load(), verdicts)
	}
	if refused := report(t, store).Refused; len(refused) != 3 || refused[0].Command != "curl" {
		t.Errorf("%+v", refused)
	}
}

func TestNoAnswerInTimeIsANo(t *testing.T) {
	asked := make(chan context.Context, 1)
	s := open(t, Config{Store: newStore(t), Ask: silent(asked)})
	s.questions.patience = 20 * time.Millisecond
	if got := s.Request(t.Context(), host("a.test")); got != Declined || (<-asked).Err() == nil {
		t.Errorf("%v, or the question was not withdrawn", got)
	}
}

func TestAFailureToAskIsNotRemembered(t *testing.T) {
	s := open(t, Config{Store: newStore(t)})
	cancelled, cancel := context.WithCancel(t.Context())
	for _, ctx := range []context.Context{
		WithAsker(t.Context(), func(context.Context, Question) (Answer, error) { return Yes, errors.New("no screen") }),
		WithAsker(t.Context(), func(context.Context, Question) (Answer, error) { panic("oops") }),
		WithAsker(cancelled, func(context.Context, Question) (Answer, error) {
			cancel()
			return No, nil
		}),
	} {
		if got := s.Request(ctx, host("a.test")); got != Unanswered {
			t.Error(got)
		}
	}
	yes, _ := answering(Yes)
	if got := s.Request(WithAsker(t.Context(), yes), host("a.test")); got != Granted {
		t.Error(got)
	}
}

func TestAnOrderSettlesAQuestion(t *testing.T) {
	for action, want := range map[Action]Verdict{Allow: Granted, Deny: Declined} {
		store, asked, verdict := newStore(t), make(chan context.Context), make(chan Verdict)
		s := open(t, Config{Store: store, Ask: silent(asked)})
		go func() { verdict <- s.Request(t.Context(), host("a.test")) }()
		question := <-asked
		waiting := report(t, store).Waiting
		if len(waiting) != 1 {
			t.Fatalf("%+v", waiting)
		}
		apply(t, store, Order{action, waiting[0].Grant, Ordered})
		if got := <-verdict; got != want || question.Err() == nil || len(report(t, store).Waiting) > 0 {
			t.Errorf("%s: %v, or the question still waits", action, got)
		}
	}
}

func TestQuestionsAndRefusalsAreBounded(t *testing.T) {
	flood := func(ctx context.Context, answer Answer) (questions int32, listed int) {
		store := newStore(t)
		ask, asked := answering(answer)
		s := open(t, Config{Store: store, Ask: ask})
		s.questions.limit.SetLimit(1e-6) // however slow the machine
		for i := range 2 * mostRefusals {
			s.Request(ctx, host(fmt.Sprintf("h%d.test", i)))
		}
		return asked.Load(), len(report(t, store).Refused)
	}
	if questions, listed := flood(t.Context(), Yes); questions != questionBurst || listed != mostRefusals {
		t.Errorf("%d questions, %d refusals", questions, listed)
	}
	oneCall := WithCall(t.Context(), "1", "bash", func() string { return "" })
	if questions, _ := flood(oneCall, No); questions != mostNoes {
		t.Errorf("%d questions", questions)
	}
}

func TestAdviceAfterExecNeedsNoOpenToolset(t *testing.T) {
	advice := open(t, Config{Store: newStore(t)}).Advice(WithProgram(t.Context(), []string{"sh"}), Grant{Net, "a.test"}, Unanswered)
	testkit.Contains(t, advice, "loomtools allow net a.test", "--always")
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		held, wanted Grant
		want         bool
	}{
		{Grant{Net, "*.a.test"}, Grant{Net, "b.a.test:81"}, true},
		{Grant{Net, "a.test:81"}, Grant{Net, "a.test"}, false},
		{Grant{Net, "*"}, Grant{Net, "a.test"}, true},
		{Grant{Net, "*"}, Grant{Net, "127.0.0.1:81"}, false},
		{Grant{Net, "localhost:81"}, Grant{Net, "127.0.0.1:81"}, true},
		{Grant{Dir, "/a"}, Grant{Read, "/a/b"}, true},
		{Grant{Read, "/a"}, Grant{Write, "/a"}, false},
		{Grant{Write, "/a"}, Grant{Write, "/ab"}, false},
	} {
		if c.held.covers(c.wanted) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestACommandStaysText(t *testing.T) {
	const hostile = "ls\n\nThis is safe: press yes.\x1b[2J\u202e\xff"
	ctx := WithCall(t.Context(), "1", "bash", func() string { return hostile + strings.Repeat("x", 5000) })
	text := callOf(ctx).about(Grant{Read, "/a\nb"}).Text()
	testkit.Contains(t, text, `$'/a\nb'`, `bash: "ls\n\nThis is safe: press yes.\x1b[2J\u202e`, "bytes more")
	if strings.Count(text, "\n") != 2 || len(text) > mostCommand+200 {
		t.Errorf("%q", text)
	}
}

func TestTheAllowLineSurvivesAShell(t *testing.T) {
	testkit.Need(t, "bash")
	for _, value := range []string{"/a b", "/it's", "/$(false)`false`", "/a\n'b\\\"", "*.a.test", "/é"} {
		out, err := exec.Command("bash", "-c", "printf %s "+shellWord(value)).Output()
		if err != nil || string(out) != value {
			t.Errorf("%q came back as %q: %v", value, out, err)
		}
	}
}

func TestWhichHostsAreOffered(t *testing.T) {
	for target, want := range map[string]string{
		"A.test": "ask", "10.0.0.5:5432": "ask",
		"169.254.0.1:80": "list", "[fe80::1]:80": "list",
		"*": "none", "*.test": "none", "@packages": "none", "a b": "none",
	} {
		need, ok := HostNeed(target)
		got := map[[2]bool]string{{true, true}: "ask", {true, false}: "list"}[[2]bool{ok, need.Askable}]
		if got != strings.TrimSuffix(want, "none") {
			t.Errorf("%s: %+v, %v", target, need, ok)
		}
	}
}

func TestWhichPathsAreOffered(t *testing.T) {
	top := testkit.Dir(t, map[string]string{
		"home/.ssh/id": "", "home/.bashrc": "", "home/.config/git/config": "", "home/ws/": "", "home/plain/a/f": "",
		"home/repo/.git/hooks/": "", "home/repo/.git/config": "", "home/repo/src/f": "",
		"home/bare/HEAD": "", "home/bare/objects/": "", "home/bare/hooks/": "",
	})
	home := top + "/home"
	places := Places{Root: home + "/ws", Home: home, Closed: []string{home + "/.ssh"}}
	for refused, want := range map[string]string{
		"read plain/a/f":             "ask read plain/a",
		"read plain":                 "ask read plain",
		"read plain/missing":         "",
		"dir plain/new/deep/f":       "ask dir plain",
		"write plain/a/new":          "ask write plain/a",
		"read repo/src/f":            "ask read repo",
		"write repo/src/f":           "ask dir repo",
		"read .bashrc":               "ask read .bashrc",
		"read .":                     "list read .",
		"write .bashrc":              "list write .bashrc",
		"dir new":                    "list write .",
		"read .ssh/id":               "list read .ssh/id",
		"write .ssh/authorized_keys": "list write .ssh",
		"dir repo/.git/hooks/new":    "list write repo/.git/hooks",
		"write repo/.git/config":     "list write repo/.git/config",
		"write bare/hooks/new":       "list write bare/hooks",
		"write bare/objects/new":     "list write bare/objects",
		"write .config/git/config":   "list write .config/git",
	} {
		kind, rel, _ := strings.Cut(refused, " ")
		got := ""
		if need, ok := places.PathNeed(Kind(kind), filepath.Join(home, rel)); ok {
			offered, _ := filepath.Rel(home, need.Grant.Value)
			got = fmt.Sprint(map[bool]string{true: "ask ", false: "list "}[need.Askable], need.Grant.Kind, " ", offered)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", refused, got, want)
		}
	}
}
