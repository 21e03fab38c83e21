package parseops

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of tf.Example and its parts.
const (
	// An Example's features and a SequenceExample's context are both field 1.
	contextField, listsField protowire.Number = 1, 2
	// repeatedField is the only field of Features, FeatureLists, FeatureList and each list of values.
	repeatedField        protowire.Number = 1
	keyField, valueField protowire.Number = 1, 2
)

// keyIndex gives each distinct key a slot, in which its place in a record is noted.
type keyIndex struct {
	keys []string
	// slots holds the slot of each of keys.
	slots                   []int
	contextSlots, listSlots map[string]int
}

// newKeyIndex takes the keys of the context, and then those of the feature lists.
func newKeyIndex(keys []string, contextKeys int) *keyIndex {
	x := &keyIndex{keys: slices.Clone(keys), contextSlots: map[string]int{}, listSlots: map[string]int{}}
	for i, key := range keys {
		slotOf := x.contextSlots
		if i >= contextKeys {
			slotOf = x.listSlots
		}
		if _, ok := slotOf[key]; !ok {
			slotOf[key] = i
		}
		x.slots = append(x.slots, slotOf[key])
	}
	return x
}

// places holds the start and the end of each slot's value in one record.
type places []int

func (p places) at(slot int) span { return span{p[2*slot], p[2*slot+1]} }

// locate fills in where the record has each key. As in any protobuf message, the last of equal keys wins.
func (x *keyIndex) locate(found places, record string) error {
	clear(found)
	fields := readFields(record, span{0, len(record)})
	for fields.next() {
		var err error
		switch {
		case fields.wireType != protowire.BytesType:
		case fields.number == contextField:
			err = locateEntries(found, x.contextSlots, readFields(record, fields.body))
		case fields.number == listsField && len(x.listSlots) > 0:
			err = locateEntries(found, x.listSlots, readFields(record, fields.body))
		}
		if err != nil {
			return err
		}
	}
	return fields.err()
}

func locateEntries(found places, slotOf map[string]int, entries fieldReader) error {
	for entries.nextMessage(repeatedField) {
		key := ""
		value := span{entries.body.end, entries.body.end}
		entry := readFields(entries.record, entries.body)
		for entry.next() {
			switch {
			case entry.wireType != protowire.BytesType:
			case entry.number == keyField:
				key = entry.text()
			case entry.number == valueField:
				value = entry.body
			}
		}
		if entry.isMalformed {
			return entry.err()
		}
		if slot, ok := slotOf[key]; ok {
			found[2*slot], found[2*slot+1] = value.start, value.end
		}
	}
	return entries.err()
}
