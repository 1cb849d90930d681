package code

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// embeds holds, for each Go file, whether each of its go:embed patterns had a match when
// the server read it. gopls does not notice when such a match comes or goes.
type embeds map[string]map[string]bool

const embedDirective = "//go:embed "

// findEmbeds is for the start of a session.
func (p *project) findEmbeds(ctx context.Context) (embeds, error) {
	found := make(embeds)
	files, err := p.service.matching(ctx, p.root, p.language.Extensions, `^\s*`+embedDirective)
	for _, rel := range files {
		found.read(p.service, rel)
	}
	return found, err
}

// read takes in the patterns that a file has now.
func (e embeds) read(s *Service, rel string) {
	text, _ := readSource(s.ws, rel) // a removed file has none
	matched := make(map[string]bool)
	for line := range strings.Lines(text) {
		patterns, isDirective := strings.CutPrefix(strings.TrimSpace(line), embedDirective)
		if !isDirective {
			continue
		}
		for pattern := range strings.FieldsSeq(patterns) {
			pattern = strings.TrimPrefix(strings.Trim(pattern, "\"`"), "all:")
			if filepath.IsLocal(pattern) {
				matched[pattern] = hasMatch(s.abs(path.Dir(rel)), pattern)
			}
		}
	}
	e[rel] = matched
	if len(matched) == 0 {
		delete(e, rel)
	}
}

// haveChanged reports whether a pattern has gained its first match, or lost its last.
func (e embeds) haveChanged(s *Service) bool {
	for rel, matched := range e {
		dir := s.abs(path.Dir(rel))
		for pattern, had := range matched {
			if hasMatch(dir, pattern) != had {
				return true
			}
		}
	}
	return false
}

// hasMatch reports whether a pattern names a file, or a directory that is not empty.
func hasMatch(dir, pattern string) bool {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // a malformed pattern never has one
	for _, match := range matches {
		entries, err := os.ReadDir(filepath.Join(dir, match))
		if err != nil || len(entries) > 0 {
			return true
		}
	}
	return false
}
