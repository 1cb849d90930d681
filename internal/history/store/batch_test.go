package store

import (
	"bytes"
	"crypto/sha256"
	"math/rand/v2"
	"testing"

	"example.com/loomtools/internal/testkit"
)

func TestABatchStoresEachOfItsObjectsOnce(t *testing.T) {
	large := make([]byte, 2*BlockSize+1)
	_, err := rand.NewChaCha8([32]byte{}).Read(large)
	testkit.Must(t, err)
	old := []byte("stored before")
	twice := []byte("given twice")
	contents := [][]byte{old, twice, large, twice, nil, []byte("the last")}

	var batch Batch
	var scratch []byte
	for _, data := range contents {
		batch.Add(Pack(sha256.Sum256(data), data, &scratch))
	}
	given := batch.Size()
	s := New(t.TempDir()+"/store", t.TempDir())
	defer s.Close()
	testkit.Must(t, s.Locked(func() error {
		if _, err := s.Put(old); err != nil {
			return err
		}
		return s.Add(&batch)
	}))

	needless := int64(s.Size(sha256.Sum256(old)) + s.Size(sha256.Sum256(twice)))
	if dropped := given - batch.Size(); dropped != needless {
		t.Errorf("%d bytes were dropped, want %d", dropped, needless)
	}
	for i, data := range contents {
		testkit.Must(t, s.Locked(func() error {
			got, err := s.Get(sha256.Sum256(data))
			if !bytes.Equal(got, data) {
				t.Errorf("object %d came back as %.40q", i, got)
			}
			return err
		}))
	}
}
