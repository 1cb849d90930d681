package clip

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/loomtools/internal/testkit"
)

// Each build passes, with names that mention errors, until BAD is replaced.
var builds = []struct {
	needs, command string
	files          map[string]string
	good, bad      string
	want           []string
}{
	{"go", "go test -v .", map[string]string{"go.mod": "module m\n", "m_test.go": `package m
import "testing"
func TestErrorsAndFailover(t *testing.T) { t.Log("expected error: nil"); t.Run("panic_recovery", func(*testing.T) {}) }
func TestSum(t *testing.T) { if got := BAD; got != 4 { t.Errorf("got %d, want 4", got) } }`},
		"4", "3", []string{"FAIL: TestSum", "m_test.go:4", "got 3, want 4"}},
	{"go", "go build -x .", map[string]string{"go.mod": "module errors.test/m\n", "m.go": "package m\n\nvar Count int = BAD\n"},
		"4", `"four"`, []string{"m.go:3:17", `cannot use "four"`}},
	{"cargo", "cargo test --offline", map[string]string{"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\n",
		"src/lib.rs": "#[test]\nfn error_handling() {}\n#[test]\nfn sums() { assert_eq!(BAD, 4, \"the sum is off\"); }\n"},
		"4", "3", []string{"sums", "src/lib.rs:4", "the sum is off", "left: 3"}},
	{"cargo", "cargo build -v --offline", map[string]string{"Cargo.toml": "[package]\nname = \"m\"\nversion = \"0.1.0\"\n", "src/lib.rs": "pub const COUNT: u8 = BAD;\n"},
		"4", `"four"`, []string{"COUNT", "src/lib.rs:1", "mismatched types"}},
	{"python3", "python3 -B -m unittest -v", map[string]string{"test_m.py": `import unittest
class T(unittest.TestCase):
    def test_error_on_failure(self): pass
    def test_sum(self): self.assertEqual(BAD, 4)
`}, "4", "3", []string{"FAIL: test_sum", `test_m.py", line 4`, "AssertionError: 3 != 4"}},
	{"node", "node --test --test-reporter=tap", nodeFiles, "4", "3", []string{"sums", "m.test.js:3", "3 !== 4"}},
	{"node", "node --test --test-reporter=spec", nodeFiles, "4", "3", []string{"sums", "m.test.js:3", "3 !== 4"}},
	{"tsc", "tsc --noEmit --listFiles --lib es5 m.ts", map[string]string{"m.ts": "const count: number = BAD;\n"},
		"4", `"four"`, []string{"m.ts(1,7)", "is not assignable"}},
	{"tsc", "tsc --noEmit --listFiles --lib es5 --pretty m.ts", map[string]string{"m.ts": "const count: number = BAD;\n"},
		"4", `"four"`, []string{"m.ts:1:7", "is not assignable"}},
	{"gcc", "gcc -Wall -fdiagnostics-color=always -c error.c", map[string]string{"error.c": "int sum(void) {\n  int unused;\n  return BAD;\n}\n"},
		"4", "missing", []string{"sum", "error.c:3:10", "undeclared"}},
	{"make", "make", map[string]string{"Makefile": "all:\n\t: cc -Werror -c error.c\n\tls BAD\n"},
		".", "missing.o", []string{"Makefile:3: all", "missing.o", "No such file"}},
}

var nodeFiles = map[string]string{"m.test.js": `const test = require("node:test"), assert = require("node:assert");
test("reports an error on failure", () => {});
test("sums", () => assert.strictEqual(BAD, 4));`}

func TestRealFailuresShowThroughTenMegabytes(t *testing.T) {
	for _, b := range builds {
		t.Run(b.command, func(t *testing.T) {
			testkit.Need(t, b.needs)
			run := func(value string) ([]byte, error) {
				dir := testkit.Dir(t, nil)
				for name, text := range b.files {
					testkit.Write(t, dir, map[string]string{name: strings.ReplaceAll(text, "BAD", value)})
				}
				cmd := exec.Command("sh", "-c", b.command)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C", "RUST_BACKTRACE=0")
				return cmd.CombinedOutput()
			}
			passing, err := run(b.good)
			failing, failed := run(b.bad)
			if err != nil || failed == nil {
				t.Fatalf("%v, then %v:\n%s\n%s", err, failed, passing, failing)
			}
			var noise []byte
			for n := 0; len(noise) < 5<<20; n++ {
				noise = append(fmt.Appendf(noise, "package %d\n", n), passing...)
			}
			text, cut := shape(27_000, 1<<16, bytes.Join([][]byte{noise, failing, noise}, nil))
			if testkit.Contains(t, text, b.want...); !cut {
				t.Error("it is not marked as cut")
			}
		})
	}
}
