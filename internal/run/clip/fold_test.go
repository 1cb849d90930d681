package clip

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
)

func fold(output string) Shaped {
	return Shape(27_000, func(w io.Writer) { _, _ = io.WriteString(w, output) })
}

// numbered repeats a format, in which %[1]d is a number, from 0 to n-1.
func numbered(n int, format string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

// Each suite has 400 quiet tests. A run with NOISY set also has one that prints
// "worth a look", one that fails with "the sum is off", and one that is skipped.
var (
	goSuite = map[string]string{"go.mod": "module m\n", "m_test.go": `package m
import ("fmt"; "os"; "testing")
func noisy() bool { return os.Getenv("NOISY") != "" }
func TestPrints(t *testing.T) { if noisy() { fmt.Println("worth a look") } }
func TestSums(t *testing.T) { if noisy() { t.Error("the sum is off") } }
func TestSkipped(t *testing.T) { if noisy() { t.Skip() } }
` + numbered(200, "func TestQuiet%d(t *testing.T) { t.Run(\"quiet\", func(t *testing.T) { t.Parallel() }) }\n")}

	pythonSuite = map[string]string{"test_m.py": `import os, unittest
noisy = bool(os.environ["NOISY"])
class T(unittest.TestCase):
    def test_prints(self): noisy and print("worth a look", flush=True)
    def test_sums(self): self.assertFalse(noisy, "the sum is off")
    def test_skipped(self): noisy and self.skipTest("")
` + numbered(200, "    def test_quiet_%[1]d(self): pass\n    def test_quiet_doc_%[1]d(self): 'Is quiet.'\n")}

	rustSuite = map[string]string{"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\n", "src/lib.rs": `
#[cfg(test)] fn noisy() -> bool { std::env::var("NOISY").unwrap() != "" }
#[test] fn prints() { if noisy() { println!("worth a look") } }
#[test] fn sums() { assert!(!noisy(), "the sum is off") }
#[test] #[ignore] fn skipped() {}
` + numbered(400, "#[test] fn quiet_%d() {}\n")}

	jsTests = `const noisy = !!process.env.NOISY;
it("prints", () => { if (noisy) console.log("worth a look\n✓ not a test") });
describe("arithmetic", () => { it("sums", () => { if (noisy) throw new Error("the sum is off") }) });
(noisy ? it.skip : it)("skipped", () => {});
` + numbered(100, `describe("quiet group %d", () => { describe("quiet inner", () => {
  for (const n of [1, 2, 3, 4]) it("quiet " + n, () => {}) }) });
`)
	jsSuite   = map[string]string{"package.json": "{}", "m.test.js": jsTests}
	nodeSuite = map[string]string{"m.test.js": `const {describe, it} = require("node:test");` + jsTests}
)

func TestRealRunnersAreFolded(t *testing.T) {
	for _, c := range []struct {
		command string
		files   map[string]string
		summary string
		passed  int
	}{
		{"go test -v .", goSuite, "ok  \tm", 403},
		{"python3 -B -m unittest -v", pythonSuite, "Ran 403 tests", 403},
		{"pytest-3 -v -s", pythonSuite, "403 passed", 403},
		{"pytest-3 -v -rP --color=yes", pythonSuite, "403 passed", 403},
		{"pytest-3 -v -rP -n 2", pythonSuite, "403 passed", 403},
		{"cargo test --offline --lib -- --nocapture --test-threads=1", rustSuite, "402 passed", 402},
		{"node --test --test-reporter=tap", nodeSuite, "# pass 403", 403},
		{"node --test --test-reporter=spec", nodeSuite, "ℹ pass 403", 403},
		{"jest --verbose --colors --no-cache --transform={}", jsSuite, "403 passed", 403},
		{"vitest run --globals --reporter=verbose", jsSuite, "403 passed", 403},
		{"vitest run --globals", jsSuite, "403 passed", 0}, // which is short anyway
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			testkit.Need(t, strings.Fields(c.command)[0])
			dir := testkit.Dir(t, c.files)
			run := func(noisy string) Shaped {
				cmd := exec.Command("sh", "-c", c.command)
				cmd.Dir = dir
				cmd.Env = append(os.Environ(), "NOISY="+noisy, "RUST_BACKTRACE=0")
				output, _ := cmd.CombinedOutput() // the text shows whether it failed
				return fold(string(output))
			}
			green := run("")
			testkit.Contains(t, green.Text, c.summary)
			if len(green.Text) > 1500 || green.Folded.Passed != c.passed {
				t.Errorf("%+v, leaving:\n%s", green.Folded, green.Text)
			}
			red := run("1")
			testkit.Contains(t, strings.ToLower(red.Text), "worth a look", "the sum is off", "sums", "skipped")
			if namesWhoPrinted := !strings.HasPrefix(c.command, "node") && !strings.HasPrefix(c.command, "jest"); namesWhoPrinted {
				testkit.Contains(t, strings.ToLower(red.Text), "prints")
			}
			if len(red.Text) > 8000 || red.Cut {
				t.Errorf("%+v, leaving:\n%s", red.Folded, red.Text)
			}
			if _, isJS := c.files["m.test.js"]; isJS {
				testkit.Contains(t, red.Text, "not a test", "arithmetic")
			}
		})
	}
}

func TestOtherOutputIsNotFolded(t *testing.T) {
	for _, format := range []string{
		"item %d ok\n", "ok %d - item\n", "✓ step %d\n", "  ✓ step %d (3 ms)\n", " ✓ built %d modules in 2ms\n",
		"✔ task %d (120ms)\n", "▶ stage %[1]d\n  ✔ done %[1]d\n", "PASS %d\n", "test %d ... ok\n", "Checking %d ... ok\n",
		"requests (2.31.%d) ... ok\n", "test_%d (pkg.mod.T)\n", "a.py::test_%d\n", "=== RUN   step %d\n",
		"file%d.txt ....... [done]\n", "std::vector<%d> PASSED the check\n",
	} {
		output := numbered(300, format)
		if got := fold(output); got.Text != output || got.Folded != (Folded{}) {
			t.Errorf("%q: %+v", format, got.Folded)
		}
	}
}

func TestWhatFoldingKeeps(t *testing.T) {
	quiet := numbered(50, "=== RUN   TestQuiet%[1]d\n--- PASS: TestQuiet%[1]d (0.00s)\n")
	const few = "=== RUN   TestOne\n--- PASS: TestOne (0.00s)\nPASS\n"
	for name, c := range map[string]struct{ output, want string }{
		"a run of a few tests":   {few, few},
		"the test that hangs":    {quiet + "=== RUN   TestHangs\n", "=== RUN   TestHangs\n"},
		"the test that printed":  {quiet + "=== RUN   TestLogs\n  log\n--- PASS: TestLogs (0.00s)\n", "=== RUN   TestLogs\n  log\n"},
		"what follows a runner":  {quiet + "PASS a.test.js\n  ✓ one\n\n  ✓ deployed\n", "PASS a.test.js\n  ✓ deployed\n"},
		"lines before a redraw":  {"keep\n" + quiet + "1/2\n\x1b[3Adone\n", "keep\ndone\n"},
		"a list between redraws": {quiet + " PASS  a.test.js\n\n RUNS  b\n\x1b[2A  ✓ one\n\n RUNS  b\n\x1b[2Aend\n", "end\n"},
		"a file with a failure":  {quiet + "a.py ....  [ 50%]\nb.py ..F.  [100%]\n", "b.py ..F.  [100%]\n"},
		"an unfinished last one": {quiet + "test_a (m.T.test_a) ... ", "test_a (m.T.test_a) ... \n"},
	} {
		if got := fold(c.output).Text; got != c.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
