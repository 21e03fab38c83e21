package parseops

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

// slotTable maps keys to slots. Every feature of every record is looked up, and a table this empty nearly always
// answers at its first probe.
type slotTable struct {
	seed maphash.Seed
	// buckets holds positions in entries. The first entry stands for every absent key.
	buckets []uint32
	entries []slotEntry
}

type slotEntry struct {
	digest digest
	key    string
	slot   int
}

const noSlot = -1

func newSlotTable(keys int) slotTable {
	const bucketsPerKey = 8
	return slotTable{maphash.MakeSeed(), make([]uint32, 1<<bits.Len(uint(keys*bucketsPerKey))), []slotEntry{{slot: noSlot}}}
}

// digest holds a short key's bytes, which then need neither hashing nor comparing as text, and a longer one's hash.
type digest struct{ head, tail uint64 }

const longestInDigest = 16

func (t *slotTable) digestOf(key string) digest {
	order := binary.LittleEndian
	switch size := len(key); {
	case size > longestInDigest:
		return digest{head: maphash.String(t.seed, key)}
	case size >= 8:
		return digest{order.Uint64([]byte(key[:8])), order.Uint64([]byte(key[size-8:]))}
	case size >= 4:
		return digest{uint64(order.Uint32([]byte(key[:4]))), uint64(order.Uint32([]byte(key[size-4:])))}
	case size > 0:
		return digest{uint64(key[0])<<8 | uint64(key[size/2]), uint64(key[size-1])}
	}
	return digest{}
}

// bucketOf returns a key's bucket, or the empty one where it would go.
func (t *slotTable) bucketOf(key string) *uint32 {
	const goldenRatio = 0x9e3779b97f4a7c15
	d := t.digestOf(key)
	high, low := bits.Mul64(d.head*goldenRatio+d.tail, goldenRatio)
	for at := high ^ low; ; at++ {
		bucket := &t.buckets[at&uint64(len(t.buckets)-1)]
		entry := &t.entries[*bucket]
		if *bucket == 0 || entry.digest == d && len(entry.key) == len(key) && (len(key) <= longestInDigest || entry.key == key) {
			return bucket
		}
	}
}

// find returns a key's slot, or noSlot.
func (t *slotTable) find(key string) int { return t.entries[*t.bucketOf(key)].slot }

// add gives a key a slot unless it has one, and returns the one that it has then.
func (t *slotTable) add(key string, slot int) int {
	bucket := t.bucketOf(key)
	if *bucket == 0 {
		*bucket = uint32(len(t.entries))
		t.entries = append(t.entries, slotEntry{t.digestOf(key), key, slot})
	}
	return t.entries[*bucket].slot
}
