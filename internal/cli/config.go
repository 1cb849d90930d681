package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/pflag"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/base/words"
	"example.com/loomtools/internal/content/textfile"
)

// configFile is the text of a configuration, kept so that errors can name a line.
type configFile struct {
	path  string
	lines []string
	// toolLines gives the index of the [[tool]] line for the name of each tool.
	toolLines map[string]int
}

// tables lists the keys that hold tables instead of a flag's value, each with the
// function that reads it.
func (s *settings) tables() map[string]func(value any) error {
	return map[string]func(any) error{
		"tool":     s.readCommands,
		"language": s.readLanguages,
	}
}

// readConfig sets each flag that the command line has not.
func (s *settings) readConfig(path string) error {
	text, err := readConfigText(path)
	if err != nil {
		return err
	}
	s.configFile = configFile{path: path, lines: strings.Split(text, "\n"), toolLines: map[string]int{}}
	var values map[string]any
	if err := toml.Unmarshal([]byte(text), &values); err != nil {
		return s.configFile.syntaxError(err)
	}
	spelling := make(map[string]string)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name := strings.ReplaceAll(key, "_", "-")
		if other, twice := spelling[name]; twice {
			return s.configFile.fail(0, key, "it repeats "+other)
		}
		spelling[name] = key
		if err := s.readKey(key, name, values[key]); err != nil {
			return err
		}
	}
	return nil
}

func readConfigText(path string) (string, error) {
	const maxSize = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(f), maxSize+1))
	if err == nil && len(text) > maxSize {
		err = errors.New("it is larger than 1 MiB")
	}
	if err != nil {
		return "", fmt.Errorf("cannot read the configuration %s: %w", path, err)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// readKey takes one key as the file spells it, and its name as a flag.
func (s *settings) readKey(key, name string, value any) error {
	tables := s.tables()
	if read, isTable := tables[name]; isTable {
		return read(value)
	}
	flag := s.flags.Lookup(name)
	if flag == nil {
		known := slices.Sorted(maps.Keys(tables))
		s.flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
		return s.configFile.fail(0, key, unknownKey(name, known))
	}
	// Over SSH the flags come from someone who may not know this file, and who asks for
	// more to be hidden, not for less.
	addsToFlag := s.servesSSH && name == "hide"
	if err := s.configFile.set(flag, value, flag.Changed && !addsToFlag); err != nil {
		return s.configFile.fail(0, key, err.Error())
	}
	return nil
}

func unknownKey(key string, known []string) string {
	if nearest := words.Nearest(key, known); nearest != "" {
		return "unknown key; did you mean " + nearest + "?"
	}
	return "unknown key; the keys are " + strings.Join(known, ", ")
}

// bareValues describes the values of each type of flag that is not written in quotes.
var bareValues = map[string]string{
	"bool":     "true or false",
	"int":      "a whole number",
	"intSlice": "whole numbers",
	"float64":  "a number",
}

// set checks a key's value, and gives it to the flag unless the command line replaces it.
func (c configFile) set(flag *pflag.Flag, value any, isReplaced bool) error {
	items, isList := value.([]any)
	_, takesList := flag.Value.(pflag.SliceValue)
	if isList && !takesList {
		return errors.New("it takes one value, not a list")
	}
	if !isList {
		items = []any{value}
	}
	if flag.Name == "tools" && len(items) == 0 {
		return errors.New("it names no tool")
	}
	want, isBare := bareValues[flag.Value.Type()]
	for _, item := range items {
		if _, isText := item.(string); !isText && !isBare {
			return errors.New("it must be text in quotes")
		}
		if isReplaced {
			continue
		}
		text := fmt.Sprint(item)
		if isPath(flag, text) {
			text = c.resolve(text)
		}
		err := flag.Value.Set(text)
		if err != nil && isBare {
			return errors.New("it must be " + want)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolve takes a relative path as relative to the file.
func (c configFile) resolve(path string) string {
	inHome := path == "~" || strings.HasPrefix(path, "~/")
	if path == "" || filepath.IsAbs(path) || inHome {
		return path
	}
	return filepath.Join(filepath.Dir(c.path), path)
}

// liesIn reports whether the file, or the symlink that led to it, is below dir.
func (c configFile) liesIn(dir string) bool {
	if c.path == "" {
		return false
	}
	path, _ := filepath.Abs(c.path)
	return hostpath.Within(hostpath.Real(path), dir) || hostpath.Within(hostpath.Real(filepath.Dir(path)), dir)
}

func (c configFile) syntaxError(err error) error {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %s", c.path, message)
	}
	number, _ := bad.Position()
	line := strings.TrimSpace(c.lines[min(number, len(c.lines))-1])
	return fmt.Errorf("%s:%d: %s, in: %s", c.path, number, message, words.Shorten(line, 100))
}

// fail returns an error that names the first line, from the index from on, that sets key.
func (c configFile) fail(from int, key, problem string) error {
	offset := slices.IndexFunc(c.lines[from:], func(line string) bool {
		rest, ok := strings.CutPrefix(strings.TrimLeft(line, " \t[\"'"), key)
		return ok && strings.IndexAny(strings.TrimLeft(rest, " \t\"'"), "=.]") == 0
	})
	return fmt.Errorf("%s:%d: %s: %s", c.path, from+max(offset, 0)+1, key, problem)
}

// nextTable returns the index of the first [[name]] line after the index after. If
// there is none, as for tables written inline, it returns after.
func (c configFile) nextTable(name string, after int) int {
	offset := slices.IndexFunc(c.lines[after+1:], func(line string) bool {
		return strings.HasPrefix(strings.Join(strings.Fields(line), ""), "[["+name+"]]")
	})
	return after + 1 + offset
}
