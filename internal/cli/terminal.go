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
	colour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &terminalWriter{out: w, colour: colour}
}

// terminalWriter colours the diffs among whole lines of text, and keeps a file's
// control codes from acting on the terminal.
type terminalWriter struct {
	out            io.Writer
	colour, inDiff bool
}

// diffColours gives the colour of a diff's line by its first character.
var diffColours = map[byte]string{'+': "32", '-': "31", '@': "36"}

func (t *terminalWriter) Write(p []byte) (int, error) {
	var out strings.Builder
	lines := strings.SplitAfter(string(p), "\n")
	for i, line := range lines {
		if startsDiff(lines[i:]) {
			t.inDiff = true
		}
		body := strings.Map(disarm, strings.TrimRight(line, "\r\n"))
		if t.colour && t.inDiff && body != "" {
			if code, ok := diffColours[body[0]]; ok {
				body = "\x1b[" + code + "m" + body + "\x1b[0m"
			}
		}
		out.WriteString(body)
		if strings.HasSuffix(line, "\n") {
			out.WriteByte('\n')
		}
	}
	_, err := io.WriteString(t.out, out.String())
	return len(p), err
}

func startsDiff(lines []string) bool {
	return len(lines) > 1 && strings.HasPrefix(lines[0], "--- ") && strings.HasPrefix(lines[1], "+++ ")
}

// disarm replaces a control character that a terminal would act on.
func disarm(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}
