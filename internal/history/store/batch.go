package store

// Batch gathers objects, end to end as they will lie on the disk, so that one write
// stores them. The zero value is ready.
type Batch struct {
	packed  []byte
	objects []batched
}

type batched struct {
	hash Hash
	size uint32
}

// Add copies an object into the batch.
func (b *Batch) Add(o Object) {
	b.packed = append(b.packed, o.packed...)
	b.objects = append(b.objects, batched{o.hash, o.Size()})
}

// Size is what its objects will take on disk.
func (b *Batch) Size() int64 { return int64(len(b.packed)) }

// IsFull reports whether it is time to store it.
func (b *Batch) IsFull() bool { return len(b.packed) > BlockSize }

// Reset empties the batch, and keeps its memory for the next objects.
func (b *Batch) Reset() {
	b.packed = b.packed[:0]
	b.objects = b.objects[:0]
}

// keepIf asks about each object in turn, and drops those that are not wanted.
func (b *Batch) keepIf(wanted func(h Hash, size uint32) bool) {
	all := *b
	b.Reset()
	for _, o := range all.objects {
		if wanted(o.hash, o.size) {
			b.Add(Object{o.hash, all.packed[:o.size]})
		}
		all.packed = all.packed[o.size:]
	}
}
