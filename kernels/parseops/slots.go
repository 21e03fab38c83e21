package parseops

import (
	"hash/maphash"
	"math/bits"
)

// slotTable maps keys to slots. Every feature of every record is looked up, and a table this empty nearly always
// answers at its first probe.
type slotTable struct {
	seed    maphash.Seed
	entries []slotEntry
}

type slotEntry struct {
	key    string
	slot   int32
	isUsed bool
}

func newSlotTable(keys int) slotTable {
	const entriesPerKey = 8
	return slotTable{maphash.MakeSeed(), make([]slotEntry, 1<<bits.Len(uint(keys*entriesPerKey)))}
}

// find returns a key's entry, or the unused one where it would go.
func (t *slotTable) find(key string) *slotEntry {
	for at := maphash.String(t.seed, key); ; at++ {
		if entry := &t.entries[at&uint64(len(t.entries)-1)]; !entry.isUsed || entry.key == key {
			return entry
		}
	}
}

// add gives a key a slot unless it has one, and returns the one that it has then.
func (t *slotTable) add(key string, slot int) int {
	entry := t.find(key)
	if !entry.isUsed {
		*entry = slotEntry{key, int32(slot), true}
	}
	return int(entry.slot)
}
