package index

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/text/encoding/unicode"

	"example.com/loomtools/internal/base/linematch"
	"example.com/loomtools/internal/files/glob"
	"example.com/loomtools/internal/files/tree"
	"example.com/loomtools/internal/find/grep"
	"example.com/loomtools/internal/testkit"
)

// chance draws the parts of a test. RAPID_SEED chooses another series.
type chance struct{ *rand.Rand }

func newChance() chance {
	seed, _ := strconv.ParseUint(os.Getenv("RAPID_SEED"), 10, 64)
	return chance{rand.New(rand.NewPCG(seed, 1))}
}

func (c chance) of(options ...string) string { return options[c.IntN(len(options))] }

func (c chance) word() string {
	return c.of("alpha", "ALPHA", "Alpha", "beta_1", "beta_2", "gamma", "größe", "GRÖSSE", "далеко", "Далеко",
		"kiss", "KISS", "\u212aiſs", "ab", "x", "delta", "epsilon", "zeta9", "theta", "iota")
}

func (c chance) text() string {
	var text strings.Builder
	ending := c.of("\n", "\n", "\r\n")
	for range c.IntN(c.IntN(40) + 1) {
		text.WriteString(c.word() + c.of(" ", " ", "", "_", "\xff", ending, ending))
	}
	switch c.IntN(20) {
	case 0:
		return "\x00" + text.String()
	case 1:
		return "\ufeff" + text.String()
	case 2:
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text.String())
		return wide
	}
	return text.String()
}

func (c chance) expression(depth int) string {
	if depth == 0 {
		if c.IntN(4) > 0 {
			return c.word()
		}
		return c.of(" ", "_", ".", `\w`, `\s`, `\d`, "[ab]", "[12]", "[kK]", "^", "$", `\b`, `\n`, `\r`, `\x{fffd}`, "ph", "a", "")
	}
	form := c.of("X", "X", "X Y", "XY", "X.*Y", `X\s+Y`, "(X|Y)", "(X|Y)X", "(X)*Y", "(X)+Y", "X(Y)?X", "(X){1,2}", "(?i:X)", "(?i:X)Y")
	return strings.NewReplacer("X", c.expression(depth-1), "Y", c.expression(depth-1)).Replace(form)
}

func (c chance) dir() string {
	dir := "."
	for range c.IntN(3) {
		dir = path.Join(dir, c.of("a", "a", "b", "b", "out", "hidden"))
	}
	return dir
}

func (c chance) file() string {
	return path.Join(c.dir(), c.of("f.go", "g.go", "h.md", "i.log", "j", "k"))
}

func (c chance) rules() string {
	return c.of("", "*.log\n", "out/\n", "/b\n", "*.go\n!f.go\n") + c.of("", "", "j\n", "!*.log\n", "a/out\n")
}

func (c chance) glob(t *testing.T) *glob.Pattern {
	pattern, err := glob.Compile(c.of("*", "*.go", "!*.md", "a/**", "*/[jk]", "out/i.log", "i.log", "!a", "*.{md,log}", "**/out"))
	testkit.Must(t, err)
	return pattern
}

// change does something to the tree. Much of it fails, as when a path is missing.
func (r *rig) change(c chance) {
	switch n := c.IntN(1000); {
	case n < 480:
		file := r.at(c.file())
		_ = os.MkdirAll(path.Dir(file), 0o755)
		_ = os.WriteFile(file, []byte(c.text()), 0o644)
	case n < 580:
		if f, err := os.OpenFile(r.at(c.file()), os.O_WRONLY, 0); err == nil {
			_, _ = f.WriteAt([]byte(c.word()), 0) // the size often stays the same
			r.t.Cleanup(func() { f.Close() })
		}
	case n < 780:
		_ = unix.Rename(r.at(c.file()), r.at(c.file()))
	case n < 860:
		_ = unix.Rename(r.at(c.dir()), r.at(c.dir()))
	case n < 880:
		_ = unix.Rename(r.at(c.dir()), r.at(c.file()))
	case n < 920:
		_ = os.RemoveAll(r.at(c.file()))
	case n < 930:
		_ = os.Symlink(c.of("..", "../a", "nowhere"), r.at(c.of("a/link", "b/link")))
	case n < 970:
		_ = os.WriteFile(r.at(path.Join(c.dir(), ".gitignore")), []byte(c.rules()), 0o644)
	case n < 980:
		r.put(c.of(".git/info/exclude", "../.config/git/ignore"), c.rules())
	case n < 983:
		_ = os.RemoveAll(r.at(c.of("a", "b") + "/.git"))
	case n < 986:
		_ = os.MkdirAll(r.at(c.of("a", "b")+"/.git"), 0o755)
		_ = os.WriteFile(r.at(c.of("a", "b")+"/.git/HEAD"), nil, 0o644)
	case n < 996:
		r.git("update-index", "--add", "--replace", "--info-only", c.file())
	default:
		r.git("read-tree", "--empty")
	}
}

func (r *rig) git(args ...string) {
	cmd := exec.Command("git", args...)
	cmd.Dir = r.ws.Root()
	cmd.Env = r.env
	_ = cmd.Run()
}

// query compares a search or a listing with a scan, and returns the files it spared.
func (r *rig) query(c chance) (spared int) {
	dir := c.of(".", ".", ".", c.dir())
	includeIgnored := c.IntN(8) == 0
	if strings.Contains(dir, "hidden") {
		dir = "."
	}
	if c.IntN(5) == 0 {
		options := tree.ListOptions{Recursive: true, IncludeIgnored: includeIgnored, MaxDepth: c.IntN(4), Limit: 10_000}
		if c.IntN(2) == 0 {
			options.Pattern = c.glob(r.t)
		}
		got, err := r.List(context.Background(), r.ws.At(dir), options)
		want, wantErr := tree.List(context.Background(), r.ws, r.ws.At(dir), options)
		if err == nil && wantErr == nil {
			want.Visited = got.Visited
		}
		if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			r.t.Fatalf("%s with %+v:\n got %+v, %v\nwant %+v, %v", dir, options, got, err, want, wantErr)
		}
		return 0
	}
	compile := linematch.Compile
	if c.IntN(4) == 0 {
		compile = linematch.CompileMultiline
	}
	pattern, err := compile(c.expression(c.IntN(3)), false, c.IntN(4) == 0)
	testkit.Must(r.t, err)
	options := grep.Options{
		Pattern: pattern, IncludeIgnored: includeIgnored, FilesOnly: c.IntN(5) == 0,
		Before: c.IntN(5) / 3, After: c.IntN(6) / 4, Limit: 1 + c.IntN(200),
	}
	if c.IntN(4) == 0 {
		options.Globs = []*glob.Pattern{c.glob(r.t)}
	}
	got := r.compare(dir, options)
	return got.Searched + got.Binary - got.Effort.Files
}

func TestTheAnswerIsAlwaysThatOfTheScan(t *testing.T) {
	const steps = 10_000
	testkit.Need(t, "git")
	r := newRig(t, nil)
	r.git("init", "-q")
	c := newChance()
	spared, queries := 0, 0
	for step := range steps {
		switch n := c.IntN(100); {
		case n < 68:
			r.change(c)
		case n < 95:
			spared += r.query(c)
			queries++
		case n < 97:
			r.settle()
		default: // in the background, racing with what comes next
			r.mu.Lock()
			if r.state != nil && !r.inRound {
				r.state.hasContents = false
			}
			r.mu.Unlock()
			r.searched(true, true)
		}
		if step%1000 == 999 { // or directories would nest ever deeper
			testkit.Must(t, os.RemoveAll(r.at(c.of("a", "b", "out"))))
		}
	}
	if t.Logf("%d queries were spared %d files", queries, spared); spared < queries {
		t.Error("the index was hardly used, so this has shown little")
	}
}

func TestEachSearchSeesItsOwnWriteWhileOthersWriteAndSearch(t *testing.T) {
	r := newRig(t, hay(100))
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 150 {
				word := "word_" + strconv.Itoa(worker) + "_" + strconv.Itoa(i) + "_end"
				testkit.Write(t, r.ws.Root(), hay(i%4))
				r.put(path.Join("w"+strconv.Itoa(worker), strconv.Itoa(i/3), "f"), word)
				pattern, _ := linematch.Compile(word+"|straw_99_end", false, false)
				start, _ := r.ws.Resolve(".")
				got, err := r.Search(context.Background(), start, grep.Options{Pattern: pattern, Limit: 10})
				if err != nil || got.TotalLines != 2 {
					t.Errorf("%s: %+v, %v", word, got, err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestEveryMatchPassesItsQuery(t *testing.T) {
	c := newChance()
	var s signature
	matches := 0
	for range 3000 {
		expr := c.of("", "(?i)") + c.expression(c.IntN(4))
		pattern, err := linematch.Compile(expr, false, false)
		testkit.Must(t, err)
		q, usesCase := queryOf(pattern.Syntax())
		re := regexp.MustCompile(expr)
		for range 10 {
			// The match alone, so that the rest of the text cannot make up for a wrong gram.
			match := re.Find([]byte(c.text()))
			if match == nil || usesCase && strings.ContainsAny(string(match), "\u212aſ") {
				continue
			}
			matches++
			var rows []uint64
			for _, bit := range s.of(match) {
				rows = append(rows, uint64(bit))
			}
			if q.filter(rows, 1) == 0 {
				t.Fatalf("%s matches %q, which does not pass %v", expr, match, q)
			}
		}
	}
	if matches < 1000 {
		t.Errorf("only %d matches were tried", matches)
	}
}

func TestAnEnormousExpressionMakesABoundedQuery(t *testing.T) {
	for _, expr := range []string{
		strings.Repeat("(abcd|efgh|[i-l]+mnop)", 2500),
		strings.Repeat("(abcde|fghij(", 100) + "x" + strings.Repeat(")?klmno)", 100),
		"(" + strings.Repeat("[a-h]", 50) + "){900}",
	} {
		pattern, err := linematch.Compile(expr, false, false)
		testkit.Must(t, err)
		if q, _ := queryOf(pattern.Syntax()); q.size() > mostLookups+mostGrams {
			t.Errorf("%.30s takes %d look-ups", expr, q.size())
		}
	}
}
