package syntax

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"example.com/loomtools/internal/base/words"
)

type interpret = func(ctx context.Context, run Run, text string) ([]Error, error)

// noVerdict is the failure of an interpreter that did not get as far as the text.
func noVerdict(output string) error {
	return fmt.Errorf("it said %q", words.Shorten(strings.TrimSpace(output), 200))
}

const pythonScript = `import sys
try:
    compile(sys.stdin.buffer.read(), "file", "exec", dont_inherit=True)
except (SyntaxError, ValueError) as e:
    import json
    at = lambda name: max(getattr(e, name, 1) or 1, 1)
    print(json.dumps({"Line": at("lineno"), "Column": at("offset"), "Message": getattr(e, "msg", str(e))}))
    sys.exit(1)
`

func askPython(ctx context.Context, run Run, text string) ([]Error, error) {
	// -I keeps the workspace's modules and the environment out of it.
	output, ok, err := run(ctx, []string{"python3", "-I", "-S", "-W", "ignore", "-c", pythonScript}, text)
	if ok || err != nil {
		return nil, err
	}
	var found Error
	if json.Unmarshal([]byte(output), &found) != nil {
		return nil, noVerdict(output)
	}
	return []Error{found}, nil
}

var (
	nodeReport = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)\[stdin\]:(\d+)\n[^\n]*\n([ \t]*).*?\nSyntaxError: ([^\n]*)`)
	})
	moduleSyntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(import|export)[\s{*"']`) })
	shellReport  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\S+: ?(?:line )?(\d+): (.*)$`) })
)

// askNode takes a .js file that is valid either as a module or as a script.
func askNode(extension string) interpret {
	return func(ctx context.Context, run Run, text string) ([]Error, error) {
		kinds := []string{"commonjs", "module"}
		switch {
		case extension == ".cjs":
			kinds = []string{"commonjs"}
		case extension == ".mjs":
			kinds = []string{"module"}
		case moduleSyntax().MatchString(text):
			kinds = []string{"module", "commonjs"}
		}
		var outputs []string
		for _, kind := range kinds {
			output, ok, err := run(ctx, []string{"node", "--input-type=" + kind, "--check"}, text)
			if ok || err != nil {
				return nil, err
			}
			outputs = append(outputs, output)
		}
		report := nodeReport().FindStringSubmatch(outputs[0])
		if report == nil {
			return nil, noVerdict(outputs[0])
		}
		isJSX := extension == ".js" && report[3] == "Unexpected token '<'"
		if isJSX || strings.Contains(text, "@flow") {
			return nil, ErrDialect
		}
		line, _ := strconv.Atoi(report[1]) // the pattern takes only digits
		return []Error{{line, len(report[2]) + 1, report[3]}}, nil
	}
}

func askShell(program string) interpret {
	args := []string{program, "-n"}
	if program == "bash" {
		args = append(args, "-O", "extglob") // a script can turn it on, but not while it is only read
	}
	return func(ctx context.Context, run Run, text string) ([]Error, error) {
		output, ok, err := run(ctx, args, text)
		if ok || err != nil {
			return nil, err
		}
		report := shellReport().FindStringSubmatch(output)
		if report == nil {
			return nil, noVerdict(output)
		}
		line, _ := strconv.Atoi(report[1]) // the pattern takes only digits
		return []Error{{max(line, 1), 1, report[2]}}, nil
	}
}
