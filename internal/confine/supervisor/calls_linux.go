package supervisor

import (
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/loomtools/internal/confine/writes"
)

// absent stands for an argument that a call does not have.
const absent = -1

// operand says which arguments of a call name a file.
type operand struct{ dir, path int }

func named(path int) operand { return operand{dir: absent, path: path} }
func below(dir int) operand  { return operand{dir: dir, path: dir + 1} }
func opened(fd int) operand  { return operand{dir: fd, path: absent} }

// flagKind says how a call's flags are to be read.
type flagKind int

const (
	noFlags     flagKind = iota
	openFlags            // O_WRONLY and the like
	openHow              // the address of a struct open_how
	atFlags              // AT_SYMLINK_NOFOLLOW and the like
	renameFlags          // RENAME_EXCHANGE and the like
	unlinkFlags          // AT_REMOVEDIR
)

// act says what the supervisor does to perform a call.
type act int

const (
	opens act = iota + 1
	truncates
	makesDir
	makesNode
	makesSymlink
	unlinks
	removesDir
	renames
	links
)

// fileCall describes a system call that changes a file.
type fileCall struct {
	op     writes.Op
	act    act // none for metadata, which Landlock does not govern
	at, to operand
	// follows says that a symlink at the end of the path is followed, unless the
	// flags say otherwise.
	follows bool
	kind    flagKind
	flags   int // their index
	mode    int // the index of a chmod's mode, which is never 0
}

// WritingFlags are the flags of an open that can change a file.
const WritingFlags = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC

// fileCalls returns them by number.
var fileCalls = sync.OnceValue(func() map[uint32]fileCall {
	const write, create, remove, metadata = writes.Write, writes.Create, writes.Remove, writes.Metadata
	calls := map[uint32]fileCall{
		unix.SYS_OPENAT:        {op: write, act: opens, at: below(0), follows: true, kind: openFlags, flags: 2},
		unix.SYS_OPENAT2:       {op: write, act: opens, at: below(0), follows: true, kind: openHow, flags: 2},
		unix.SYS_TRUNCATE:      {op: write, act: truncates, at: named(0), follows: true},
		unix.SYS_MKDIRAT:       {op: create, act: makesDir, at: below(0)},
		unix.SYS_MKNODAT:       {op: create, act: makesNode, at: below(0)},
		unix.SYS_SYMLINKAT:     {op: create, act: makesSymlink, at: below(1)},
		unix.SYS_UNLINKAT:      {op: remove, act: unlinks, at: below(0), kind: unlinkFlags, flags: 2},
		unix.SYS_RENAMEAT:      {op: writes.Rename, act: renames, at: below(0), to: below(2)},
		unix.SYS_RENAMEAT2:     {op: writes.Rename, act: renames, at: below(0), to: below(2), kind: renameFlags, flags: 4},
		unix.SYS_LINKAT:        {op: writes.Link, act: links, at: below(0), to: below(2), kind: atFlags, flags: 4},
		unix.SYS_FCHMOD:        {op: metadata, at: opened(0), mode: 1},
		unix.SYS_FCHMODAT:      {op: metadata, at: below(0), mode: 2, follows: true},
		unix.SYS_FCHMODAT2:     {op: metadata, at: below(0), mode: 2, follows: true, kind: atFlags, flags: 3},
		unix.SYS_FCHOWN:        {op: metadata, at: opened(0)},
		unix.SYS_FCHOWNAT:      {op: metadata, at: below(0), follows: true, kind: atFlags, flags: 4},
		unix.SYS_SETXATTR:      {op: metadata, at: named(0), follows: true},
		unix.SYS_LSETXATTR:     {op: metadata, at: named(0)},
		unix.SYS_FSETXATTR:     {op: metadata, at: opened(0)},
		unix.SYS_SETXATTRAT:    {op: metadata, at: below(0), follows: true, kind: atFlags, flags: 2},
		unix.SYS_REMOVEXATTR:   {op: metadata, at: named(0), follows: true},
		unix.SYS_LREMOVEXATTR:  {op: metadata, at: named(0)},
		unix.SYS_FREMOVEXATTR:  {op: metadata, at: opened(0)},
		unix.SYS_REMOVEXATTRAT: {op: metadata, at: below(0), follows: true, kind: atFlags, flags: 2},
	}
	if runtime.GOARCH != "amd64" {
		return calls
	}
	// arm64 has none of these older calls, so package unix does not always name them.
	const open, rename, mkdir, rmdir, creat, link, unlink, symlink = 2, 82, 83, 84, 85, 86, 87, 88
	const chmod, chown, lchown, mknod = 90, 92, 94, 133
	maps.Copy(calls, map[uint32]fileCall{
		open:    {op: write, act: opens, at: named(0), follows: true, kind: openFlags, flags: 1},
		creat:   {op: write, act: opens, at: named(0), follows: true},
		mkdir:   {op: create, act: makesDir, at: named(0)},
		mknod:   {op: create, act: makesNode, at: named(0)},
		symlink: {op: create, act: makesSymlink, at: named(1)},
		unlink:  {op: remove, act: unlinks, at: named(0)},
		rmdir:   {op: remove, act: removesDir, at: named(0)},
		rename:  {op: writes.Rename, act: renames, at: named(0), to: named(1)},
		link:    {op: writes.Link, act: links, at: named(0), to: named(1)},
		chmod:   {op: metadata, at: named(0), mode: 1, follows: true},
		chown:   {op: metadata, at: named(0), follows: true},
		lchown:  {op: metadata, at: named(0)},
	})
	return calls
})

// FileCalls returns the system calls that the filter must pass up for writes to be
// heard. Those in opens count only if they have WritingFlags in the given argument.
func FileCalls() (always []uint32, opens map[uint32]uint32) {
	opens = make(map[uint32]uint32)
	for number, described := range fileCalls() {
		if described.kind == openFlags {
			opens[number] = uint32(described.flags)
		} else {
			always = append(always, number)
		}
	}
	slices.Sort(always)
	return always, opens
}
