package code

import (
	"path/filepath"
	"slices"

	"example.com/loomtools/internal/base/hostpath"
	"example.com/loomtools/internal/confine/policy"
	"example.com/loomtools/internal/files/workspace"
)

// Files and directories go by the workspace's names for them, which are relative in the
// main root and absolute in a further one. A further root can hold the main one, so only
// absolute paths tell what lies in what.

// everywhere is the name of all the roots together.
const everywhere = ""

// Everywhere returns the scope that covers every root.
func Everywhere() workspace.Path { return workspace.Path{Rel: everywhere, Kind: workspace.Dir} }

func (s *Service) abs(name string) string { return s.ws.At(name).Abs }

// within reports whether a name is dir, or lies below it.
func (s *Service) within(name, dir string) bool {
	return dir == everywhere || hostpath.Within(s.abs(name), s.abs(dir))
}

// relative returns the way from a directory to a name.
func (s *Service) relative(dir, name string) string {
	way, _ := filepath.Rel(s.abs(dir), s.abs(name)) // both are absolute
	return way
}

func (s *Service) isInRoots(name string) bool {
	_, inRoots := s.ws.Name(s.abs(name))
	return inRoots
}

// upwards returns a directory and those above it, for as long as they lie in a root.
func (s *Service) upwards(dir string) (dirs []string) {
	for abs := s.abs(dir); ; abs = filepath.Dir(abs) {
		name, inRoots := s.ws.Name(abs)
		if inRoots {
			dirs = append(dirs, name)
		}
		if !inRoots || abs == "/" {
			return dirs
		}
	}
}

// topOf returns the root that holds a directory, which must lie in one.
func (s *Service) topOf(dir string) string {
	if !filepath.IsAbs(dir) {
		return "."
	}
	top := dir
	for _, above := range s.upwards(dir) {
		top = above
	}
	return top
}

// rootOf returns the root of the project that a directory belongs to. With no manifest
// there, or one above the workspace's root that holds it, all of that root is one project.
func (s *Service) rootOf(l *Language, dir string) (root string, found bool) {
	has := func(dir, name string) bool { return hostpath.Exists(filepath.Join(s.abs(dir), name)) }
	for _, above := range s.upwards(dir) {
		isRoot := !found && slices.ContainsFunc(l.Manifests, func(name string) bool { return has(above, name) })
		if isRoot || l.umbrella != "" && has(above, l.umbrella) {
			root = above
			found = true
		}
	}
	if found || !s.isInRoots(dir) {
		return root, found
	}
	top := s.topOf(dir)
	if !l.needsManifest {
		return top, true
	}
	for above := s.abs(top); above != "/"; above = filepath.Dir(above) {
		if has(filepath.Dir(above), l.Manifests[0]) {
			return top, true
		}
	}
	return "", false
}

// toolDirs returns where a project's own tools may be installed, the nearest first. A
// project in a further root that has none borrows those of the main root.
func (s *Service) toolDirs(root string) []string {
	dirs := s.upwards(root)
	if !slices.Contains(dirs, ".") {
		dirs = append(dirs, ".")
	}
	return dirs
}

// trees returns the main root, and each further one that exists.
func (s *Service) trees() []*workspace.Workspace {
	trees := []*workspace.Workspace{s.ws}
	for _, further := range s.ws.Dirs() {
		if s.isInRoots(further.Root()) { // one that is gone is stood in for by its parent
			trees = append(trees, further)
		}
	}
	return trees
}

// nameIn returns the workspace's name for a path of one of its trees.
func (s *Service) nameIn(tree *workspace.Workspace, rel string) string {
	if tree == s.ws {
		return rel
	}
	name, _ := s.ws.Name(tree.Shown(rel)) // outside the roots it is the absolute path too
	return name
}

// allowed returns what programs may use now, beside the main root.
func (s *Service) allowed() policy.Allowed {
	var allowed policy.Allowed
	if s.Allowed != nil {
		allowed = s.Allowed()
	}
	allowed.Dirs = slices.DeleteFunc(slices.Clone(allowed.Dirs), func(dir string) bool { return !hostpath.Exists(dir) })
	return allowed
}

func isSameAllowed(a, b policy.Allowed) bool {
	return slices.Equal(a.Dirs, b.Dirs) && slices.Equal(a.Read, b.Read) && slices.Equal(a.Env, b.Env)
}
