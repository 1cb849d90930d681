package tree

import (
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/files/gitdir"
	"example.com/loomtools/internal/files/ignore"
	"example.com/loomtools/internal/files/workspace"
)

// IgnoreFile is the name of git's ignore files.
const IgnoreFile = ".gitignore"

// BaseRules returns the rules that come from outside the tree.
func BaseRules(ws *workspace.Workspace) (rules *ignore.Rules) {
	for _, file := range gitdir.Find(ws.Root()).ExcludeFiles(ws.Env()) {
		rules = rules.Add(".", gitdir.ReadSmall(file))
	}
	return rules
}

// ReadRules returns rules overridden by the ignore file of an open directory.
func ReadRules(rules *ignore.Rules, dirFD int, rel string) *ignore.Rules {
	const maxSize = 4 << 20
	fd, err := unix.Openat(dirFD, IgnoreFile, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return rules
	}
	f := os.NewFile(uintptr(fd), IgnoreFile)
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return rules
	}
	text, _ := io.ReadAll(io.LimitReader(f, maxSize)) // like git, go on with what there is
	return rules.Add(rel, string(text))
}

func rulesAbove(ws *workspace.Workspace, start string) (rules *ignore.Rules, ignored bool) {
	rules = BaseRules(ws)
	if start == "." {
		return rules, false
	}
	dir := "."
	for name := range strings.SplitSeq(start, "/") {
		if fd, err := ws.OpenDir(dir); err == nil {
			rules = ReadRules(rules, fd, dir)
			unix.Close(fd)
		}
		dir = workspace.Join(dir, name)
		if rules.Ignores(dir, true) {
			return nil, true
		}
	}
	return rules, false
}
