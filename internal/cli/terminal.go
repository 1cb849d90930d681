package cli

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// safeWriter returns w, made safe and coloured if it is a terminal.
func safeWriter(w io.Writer) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return &terminalWriter{out: w, colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// terminalWriter colours the diffs among whole lines of text, and keeps a file's
// control codes from acting on the terminal.
type terminalWriter struct {
	out            io.Writer
	colour, inDiff bool
}

func (t *terminalWriter) Write(p []byte) (int, error) {
	var out strings.Builder
	lines := strings.SplitAfter(string(p), "\n")
	for i, line := range lines {
		body := strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\t' {
				return unicode.ReplacementChar
			}
			return r
		}, strings.TrimRight(line, "\r\n"))
		t.inDiff = t.inDiff || strings.HasPrefix(line, "--- ") && i+1 < len(lines) && strings.HasPrefix(lines[i+1], "+++ ")
		if t.colour && t.inDiff && body != "" {
			if code := map[byte]string{'+': "32", '-': "31", '@': "36"}[body[0]]; code != "" {
				body = "\x1b[" + code + "m" + body + "\x1b[0m"
			}
		}
		if out.WriteString(body); strings.HasSuffix(line, "\n") {
			out.WriteByte('\n')
		}
	}
	_, err := io.WriteString(t.out, out.String())
	return len(p), err
}
