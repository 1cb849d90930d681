package gitloss

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"path"
	"strings"
)

// objects finds out whether every object that was removed is in a new pack.
func (j *judge) objects() {
	var removed []string
	for rel, p := range j.Changed {
		switch {
		case !IsObject(rel) || IsScratch(rel) || isDerived(rel):
		case !p.Before:
			j.gain("objects")
		case !p.After && (isLoose(rel) || strings.HasSuffix(rel, ".pack") || strings.HasSuffix(rel, ".idx")):
			removed = append(removed, rel)
		default:
			j.lose("objects")
		}
	}
	if len(removed) == 0 {
		return
	}
	present := make(map[string]bool)
	for rel, p := range j.Changed {
		if IsObject(rel) && p.After && strings.HasSuffix(rel, ".idx") {
			ids, _ := packedIDs(j.After(rel))
			for _, id := range ids {
				present[id] = true
			}
		} else if p.After && isLoose(rel) {
			present[looseID(rel)] = true
		}
	}
	for _, rel := range removed {
		ids, known := []string{looseID(rel)}, true
		if !isLoose(rel) {
			ids, known = packedIDs(j.Before(strings.TrimSuffix(rel, path.Ext(rel)) + ".idx"))
		}
		for _, id := range ids {
			known = known && present[id]
		}
		if !known {
			j.lose("objects")
			return
		}
	}
	j.gain("repacked objects")
}

// isDerived reports whether git can work a file out again from the objects.
func isDerived(rel string) bool {
	switch path.Ext(rel) {
	case ".bitmap", ".rev", ".mtimes", ".keep":
		return true
	}
	return rel == "objects/info/packs" || strings.HasPrefix(rel, "objects/info/commit-graph") ||
		strings.HasPrefix(rel, "objects/pack/multi-pack-index")
}

func isLoose(rel string) bool { return looseID(rel) != "" }

func looseID(rel string) string {
	digits, found := strings.CutPrefix(rel, "objects/")
	id, err := hex.DecodeString(strings.Replace(digits, "/", "", 1))
	if !found || err != nil || len(id) < sha1.Size {
		return ""
	}
	return string(id)
}

// packedIDs lists the objects in a pack's index of version 2.
func packedIDs(index []byte) (ids []string, ok bool) {
	const idsAt = 8 + 256*4
	if len(index) < idsAt || string(index[:8]) != "\xfftOc\x00\x00\x00\x02" {
		return nil, false
	}
	count := int(binary.BigEndian.Uint32(index[idsAt-4:]))
	// Each object has an id, a checksum and an offset, and two ids end the file.
	for _, size := range []int{sha256.Size, sha1.Size} {
		if len(index) < idsAt+count*(size+8)+2*size {
			continue
		}
		for i := range count {
			ids = append(ids, string(index[idsAt+i*size:][:size]))
		}
		return ids, true
	}
	return nil, false
}
