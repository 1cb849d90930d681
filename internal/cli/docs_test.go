package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"example.com/loomtools"
	"example.com/loomtools/internal/testkit"
)

const project = "../../"

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	testkit.Must(t, err)
	return string(data)
}

// docs/tools.md is written by hand down to this line, and generated below it.
const generated = "<!-- What follows is generated from the definitions: UPDATE_GOLDEN=1 go test ./internal/cli -->\n"

func TestTheToolReferenceIsCurrent(t *testing.T) {
	tools, err := loomtools.Open(t.TempDir(), &loomtools.Options{Env: testkit.Env(t)})
	testkit.Must(t, err)
	defer tools.Close()
	var page strings.Builder
	prose, _, _ := strings.Cut(read(t, project+"docs/tools.md"), generated)
	page.WriteString(prose + generated)
	for _, s := range tools.Status() {
		fmt.Fprintf(&page, "\n### %s\n\n```text\n%s\n```\n\n| Argument | Type | |\n|---|---|---|\n", s.Name, s.Description)
		for _, p := range parameters(s.InputSchema, "") {
			fmt.Fprintf(&page, "| `%s` | %s | %s |\n", p.name, p.kind, strings.NewReplacer("*", `\*`, `\`, `\\`).Replace(p.description))
		}
	}
	testkit.Golden(t, project+"docs/tools.md", page.String())
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

// Go samples must be quotations of code that is compiled. JSON and TOML are
// parsed, a loomtools configuration is loaded, and each command line that names
// loomtools is parsed by it. Sessions with a prompt are run, those of one page in one directory.
func TestSamplesInTheDocs(t *testing.T) {
	compiled := squeeze(read(t, project+"example_test.go") + read(t, project+"tool/tool.go"))
	pages, _ := filepath.Glob(project + "docs/*.md")
	for _, page := range append(pages, project+"README.md", project+"CONTRIBUTING.md") {
		text := read(t, page)
		var session string
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		for _, block := range regexp.MustCompile("(?s)```(\\w*)\n(.*?)```").FindAllStringSubmatch(text, -1) {
			var err error
			switch code := block[2]; block[1] {
			case "go":
				if !strings.Contains(compiled, squeeze(code)) {
					err = errors.New("it is not in example_test.go")
				}
			case "json":
				for values := json.NewDecoder(strings.NewReader(code)); values.More() && err == nil; {
					err = values.Decode(new(any))
				}
			case "toml":
				if err = toml.Unmarshal([]byte(code), new(any)); err == nil && !strings.Contains(code, "mcp_servers") {
					home := testkit.Dir(t, map[string]string{".config/loomtools/config.toml": code})
					run(t, command(t, testkit.Dir(t, nil), testkit.Env(t, "HOME="+home), "tools"))
				}
			case "sh":
				err = parseCommands(code)
			case "console":
				session += code
			}
			if err != nil {
				t.Errorf("%s: %v:\n%s", page, err, block[2])
			}
		}
		if session != "" {
			t.Run(filepath.Base(page), func(t *testing.T) { runSession(t, session) })
		}
	}
}

func TestLinksToHeadings(t *testing.T) {
	linkToHeading := regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`)
	pages, _ := filepath.Glob(project + "docs/*.md")
	for _, page := range append(pages, project+"README.md", project+"CONTRIBUTING.md") {
		for _, link := range linkToHeading.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if !slices.Contains(anchorsOf(read(t, target)), link[2]) {
				t.Errorf("%s links to %s#%s, which has no such heading", page, link[1], link[2])
			}
		}
	}
}

// anchorsOf returns the names that a code host gives to a page's headings.
func anchorsOf(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func parseCommands(script string) error {
	script = regexp.MustCompile(`(?m)(^|\s)#.*`).ReplaceAllString(script, "")
	script = regexp.MustCompile(`\$\(.*?\)`).ReplaceAllString(script, "VALUE")
	for _, found := range regexp.MustCompile(`(?m)(?:^|[ /])loomtools ([a-z][^|<>#\n]*)`).FindAllStringSubmatch(script, -1) {
		root := (&app{}).command()
		root.InitDefaultCompletionCmd()
		cmd, rest, err := root.Find(strings.Fields(found[1]))
		if err == nil {
			err = cmd.ParseFlags(rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func runSession(t *testing.T, session string) {
	t.Helper()
	if testkit.IsSupervised() && strings.Contains(session, "git init") {
		testkit.Lacks(t, "a sandbox inside another runs no command in a repository")
	}
	// A machine with a weaker sandbox would add its warning to each sample.
	home := testkit.Dir(t, map[string]string{".config/loomtools/config.toml": `log-level = "error"`})
	root := testkit.Dir(t, nil)
	env := testkit.Env(t, "HOME="+home, "GORACE=atexit_sleep_ms=0")
	for _, step := range strings.Split("\n"+session, "\n$ ")[1:] {
		line, want, _ := strings.Cut(step, "\n")
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir, cmd.Env = root, env
		if got := run(t, cmd); strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("$ %s\n%s", line, got)
		}
	}
}

func TestTheTour(t *testing.T) {
	cmd := command(t, testkit.Dir(t, nil), testkit.Env(t), "run", "--text")
	cmd.Stdin = strings.NewReader(read(t, project+"examples/tour.jsonl"))
	out := run(t, cmd)
	testkit.Contains(t, out, "Line 4 differs", "indentation forgiven", "greet.go:3: missing", "3-5 function Greet",
		"--allow-write", "FAIL: TestGreet", "brought back .env", "\treturn \"Hello, \" + name\r\n")
}

func TestThePythonExample(t *testing.T) {
	testkit.Need(t, "python3")
	cmd := exec.Command("python3", project+"examples/run.py", testkit.Dir(t, nil))
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+testkit.Dir(t, nil), "XDG_CONFIG_HOME="+testkit.Dir(t, nil))
	testkit.Contains(t, run(t, cmd), "Created hello.txt", "HELLO\n", "Undid write_file")
}

// A client strips the variables that its set-up does not name.
func TestTheSetUpLinesPassOnEveryVariable(t *testing.T) {
	page := read(t, project+"docs/embedding.md")
	_, codex, _ := strings.Cut(page, "env_vars = [")
	codex, _, _ = strings.Cut(codex, "]")
	named := read(t, project+"docs/server.md") + "`XDG_CONFIG_HOME` `XDG_STATE_HOME`"
	for _, found := range regexp.MustCompile("`([A-Z]+_[A-Z_]+)`").FindAllStringSubmatch(named, -1) {
		name := found[1]
		testkit.Contains(t, codex, `"`+name+`"`)
		if strings.Contains(name, "KEY") || strings.Contains(name, "TOKEN") {
			testkit.Contains(t, page, `"`+name+`": "$`+name+`"`)
		}
	}
}
