package code

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// dependentProjects returns the other projects of the language, in any root, that may use
// this one: those that name it, and those that are running. whole is false if some are left out.
func (p *project) dependentProjects(ctx context.Context) (others []*project, whole bool) {
	s := p.service
	add := func(other *project) {
		if other != nil && other != p && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	manifests, listErr := p.manifestsNamingIt(ctx)
	importers, searchErr := p.importersInOtherRoots(ctx)
	dirs := make(map[string]bool)
	for _, file := range slices.Concat(manifests, importers) {
		dirs[path.Dir(file)] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		other, _ := s.projectAt(p.language, dir) // one without a server cannot be checked
		add(other)
	}
	for _, other := range s.allProjects() {
		if other.language == p.language && other.running.Load() && other.isCurrent() {
			add(other)
		}
	}
	const most = maxServers - 1
	return others[:min(len(others), most)], errors.Join(listErr, searchErr) == nil && len(others) <= most
}

// manifestsNamingIt returns the manifests elsewhere that name the project's directory or its package.
func (p *project) manifestsNamingIt(ctx context.Context) (naming []string, err error) {
	s := p.service
	if len(p.language.Manifests) == 0 {
		return nil, nil
	}
	pattern, err := anyOf("", p.language.Manifests)
	if err != nil {
		return nil, err
	}
	manifests, err := s.list(ctx, everywhere, pattern)
	packageNames := sync.OnceValue(p.packageNames)
	for _, manifest := range manifests {
		dir := path.Dir(manifest.Path)
		if dir == p.root {
			continue
		}
		text, _ := readSource(s.ws, manifest.Path) // then it names nothing
		namesDir := mentionsAny(text, []string{path.Base(s.abs(p.root))})
		if s.within(dir, p.root) { // from inside, the way to it has no name
			namesDir = strings.Contains(text, s.relative(dir, p.root))
		}
		if namesDir || mentionsAny(text, packageNames()) {
			naming = append(naming, manifest.Path)
		}
	}
	return naming, err
}

// nameInManifest finds the name of a package in JSON and in TOML.
var nameInManifest = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(?:^name\s*=|"name"\s*:)\s*["']([^"'\n]+)`)
})

// packageNames returns the names by which other projects can depend on this one.
func (p *project) packageNames() (names []string) {
	for _, manifest := range p.language.Manifests {
		text, _ := readSource(p.service.ws, path.Join(p.root, manifest)) // most do not exist
		if match := nameInManifest().FindStringSubmatch(text); match != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// importersInOtherRoots returns the source files that reach into the project's root by a
// relative path, such as ../library/util, of which no manifest need know.
func (p *project) importersInOtherRoots(ctx context.Context) (importers []string, err error) {
	s := p.service
	if p.language.needsManifest {
		return nil, nil
	}
	top := s.topOf(p.root)
	way := `\.\./(?:[^\s'"]*/)?` + regexp.QuoteMeta(path.Base(s.abs(top))) + `[/'"]`
	for _, other := range s.trees() {
		dir := s.nameIn(other, ".")
		if dir == top {
			continue
		}
		files, err := s.matching(ctx, dir, p.language.Extensions, way)
		if err != nil {
			return importers, err
		}
		importers = append(importers, files...)
	}
	return importers, nil
}
