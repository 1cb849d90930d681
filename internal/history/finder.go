package history

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"strings"

	"example.com/loomtools/internal/files/workspace"
	"example.com/loomtools/internal/history/disk"
	"example.com/loomtools/internal/history/store"
)

// smallFile is the largest that is hashed as a matter of course.
const smallFile = 4 << 20

func isSmall(s state) bool { return s.Size <= smallFile }

// finder finds the contents of states. They may be in the store under their hash or
// their stand-in, or, after a move, nowhere but at another path. Its user holds h.mu.
type finder struct {
	*History
	// aliases holds other ids of the same contents, and places where they were seen.
	aliases map[hash][]hash
	places  map[hash][]name
	// insist is passed on to disk.Path.
	insist bool
}

func (h *History) newFinder(insist bool) *finder {
	return &finder{History: h, aliases: make(map[hash][]hash), places: make(map[hash][]name), insist: insist}
}

// reserve makes room for so many states in a finder that has learnt none.
func (f *finder) reserve(states int) {
	f.places = make(map[hash][]name, states)
	f.aliases = make(map[hash][]hash, 2*states)
}

func (f *finder) path(path name) disk.Path {
	return disk.Path{Workspace: f.ws, Name: path, Insist: f.insist}
}

// learn notes that a state stood at a path.
func (f *finder) learn(path name, s state) {
	if !s.IsFile() || !s.WasSeen() {
		return
	}
	id := s.StandIn()
	f.places[id] = append(f.places[id], path)
	if s.IsHashed() {
		f.equate(id, s.Hash)
	}
}

func (f *finder) learnAll(changes []change) {
	for _, c := range changes {
		f.learn(c.Path, c.Before)
		f.learn(c.Path, c.After)
	}
}

func (f *finder) learnEntry(e *Entry) {
	f.learnAll(e.Changes)
	for _, pair := range e.Alike {
		f.equate(pair[0], pair[1])
	}
}

func (f *finder) equate(a, b hash) {
	if a != b {
		f.aliases[a] = append(f.aliases[a], b)
		f.aliases[b] = append(f.aliases[b], a)
	}
}

// source is where contents can be read: in the store under id, or else at a path.
type source struct {
	id     hash
	packed bool
	path   name
}

func (f *finder) inStore(id hash) (source, bool) {
	if f.store.Size(id) > 0 {
		return source{id: id, packed: true}, true
	}
	return source{id: id}, f.store.Files().Has(id)
}

func (f *finder) locate(s state) (source, bool) {
	ids := s.IDs()
	tried := make(map[hash]bool)
	for i := 0; i < len(ids); i++ {
		if tried[ids[i]] {
			continue
		}
		tried[ids[i]] = true
		if found, ok := f.inStore(ids[i]); ok {
			return found, true
		}
		ids = append(ids, f.aliases[ids[i]]...)
	}
	for _, id := range ids {
		for _, path := range f.places[id] {
			if seen, err := f.path(path).Look(); err == nil && seen.IsFile() && seen.StandIn() == id && !f.hides(path) {
				return source{id: id, path: path}, true
			}
		}
	}
	return source{}, false
}

// has reports whether a state's contents, if it has any, are to be had.
func (f *finder) has(s state) bool {
	if !s.HasContents() || s.Target != "" {
		return true
	}
	_, found := f.locate(s)
	return found
}

// hasIntact also reads the contents back, since what is not synced can be damaged.
func (f *finder) hasIntact(s state) bool {
	if !s.IsHashed() || s.Target != "" || !isSmall(s) {
		return f.has(s)
	}
	data, err := f.bytes(s)
	if err != nil { // a damaged object is gone now, and there may be another source
		data, err = f.bytes(s)
	}
	return err == nil && sha256.Sum256(data) == s.Hash
}

func (f *finder) open(s state) (io.ReadCloser, error) {
	if s.Target != "" {
		return io.NopCloser(strings.NewReader(string(s.Target))), nil
	}
	from, found := f.locate(s)
	switch {
	case !found:
		return nil, store.ErrNotSaved
	case from.path != "":
		return f.path(from.path).Open()
	case !from.packed:
		return os.Open(f.store.Files().Path(from.id))
	}
	data, err := f.get(from.id)
	return io.NopCloser(bytes.NewReader(data)), err
}

// bytes returns contents that are small enough to hold.
func (f *finder) bytes(s state) ([]byte, error) {
	if s.Size > workspace.MaxFileSize {
		return nil, errTooLarge
	}
	contents, err := f.open(s)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	data := bytes.NewBuffer(make([]byte, 0, max(s.Size, 0)+bytes.MinRead))
	_, err = data.ReadFrom(io.LimitReader(contents, workspace.MaxFileSize))
	return data.Bytes(), err
}

// digest returns the hash of a state's contents.
func (f *finder) digest(s state) (hash, bool) {
	if s.IsHashed() {
		return s.Hash, true
	}
	contents, err := f.open(s)
	if err != nil {
		return hash{}, false
	}
	defer contents.Close()
	return digestOf(contents)
}

func digestOf(contents io.Reader) (hash, bool) {
	sum := sha256.New()
	_, err := io.Copy(sum, contents)
	return hash(sum.Sum(nil)), err == nil
}

// digestAt returns the hash of a file of any size, or none if it cannot be read.
func digestAt(path disk.Path) hash {
	f, err := path.Open()
	if err != nil {
		return hash{}
	}
	defer f.Close()
	if sum, ok := digestOf(f); ok {
		return sum
	}
	return hash{}
}

// sameContents compares two states of one kind. sure is false if they could not be
// read, and only their sizes and times were compared.
func (f *finder) sameContents(a, b state) (same, sure bool) {
	bothSeen := a.WasSeen() && b.WasSeen()
	switch {
	case !a.HasContents():
		return true, true
	case a.IsHashed() && b.IsHashed():
		return a.Hash == b.Hash, true
	case bothSeen && a.Size != b.Size:
		return false, true
	case a.SameFile(b):
		return true, true
	}
	worthReading := max(a.Size, b.Size) <= workspace.MaxFileSize
	if worthReading {
		if first, ok := f.digest(a); ok {
			if second, ok := f.digest(b); ok {
				return first == second, true
			}
		}
	}
	return bothSeen && a.Mtime == b.Mtime, false
}

// same reports whether two states are alike but for owners and attributes.
func (f *finder) same(a, b state) bool {
	if !a.SameKindAndMode(b) {
		return false
	}
	same, _ := f.sameContents(a, b)
	return same
}

// unchanged reports whether two states are surely alike in everything.
func (f *finder) unchanged(a, b state) bool {
	if !a.SameMetadata(b) || b.Joins(a) {
		return false
	}
	same, sure := f.sameContents(a, b)
	return same && sure
}
