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
	keys        []string
	contextKeys int
	// slots holds the slot of each of keys.
	slots                   []int
	contextSlots, listSlots slotTable
}

// newKeyIndex takes the keys of the context, and then those of the feature lists.
func newKeyIndex(keys []string, contextKeys int) *keyIndex {
	x := &keyIndex{keys: slices.Clone(keys), contextKeys: contextKeys}
	x.contextSlots = newSlotTable(contextKeys)
	x.listSlots = newSlotTable(len(keys) - contextKeys)
	for i, key := range keys {
		table := &x.contextSlots
		if i >= contextKeys {
			table = &x.listSlots
		}
		x.slots = append(x.slots, table.add(key, i))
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
			err = locateEntries(found, &x.contextSlots, readFields(record, fields.body))
		case fields.number == listsField && len(x.keys) > x.contextKeys:
			err = locateEntries(found, &x.listSlots, readFields(record, fields.body))
		}
		if err != nil {
			return err
		}
	}
	return fields.err()
}

func locateEntries(found places, slots *slotTable, entries fieldReader) error {
	for {
		key, value, ok := entries.nextShortEntry()
		if !ok {
			if !entries.nextMessage(repeatedField) {
				return entries.err()
			}
			var err error
			if key, value, err = readEntry(readFields(entries.record, entries.body)); err != nil {
				return err
			}
		}
		if slot := slots.find(key); slot != noSlot {
			found[2*slot], found[2*slot+1] = value.start, value.end
		}
	}
}

// nextShortEntry reads an entry of a map at once, if it is as every writer makes a short one.
func (r *fieldReader) nextShortEntry() (key string, value span, ok bool) {
	entry, ok := shortField(r.record, r.rest, repeatedField)
	if !ok {
		return "", span{}, false
	}
	name, hasKey := shortField(r.record, entry, keyField)
	value, hasValue := shortField(r.record, span{name.end, entry.end}, valueField)
	if !hasKey || !hasValue || value.end != entry.end {
		return "", span{}, false
	}
	r.rest.start = entry.end
	return r.record[name.start:name.end], value, true
}

func readEntry(entry fieldReader) (key string, value span, err error) {
	value = span{entry.rest.end, entry.rest.end}
	for entry.next() {
		switch {
		case entry.wireType != protowire.BytesType:
		case entry.number == keyField:
			key = entry.text()
		case entry.number == valueField:
			value = entry.body
		}
	}
	return key, value, entry.err()
}
