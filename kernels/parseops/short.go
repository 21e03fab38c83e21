package parseops

import (
	"encoding/binary"
	"math"

	"github.com/kfrt/kfrt/tensor"
)

// readShortRows reads a feature from a record on, for as long as it is absent or of the commonest kinds: one float, or a few
// short strings. It returns the first record that needs [feature.read].
func (b *batch) readShortRows(i, record int) int {
	f, c, slot := &b.features[i], &b.columns[i], b.index.slots[i]
	takesAnyCount := f.form == sparse || f.form == ragged
	if f.isList || !takesAnyCount && f.shape.Len() != 1 {
		return record
	}
	mayBeAbsent := f.form != dense || b.absences[i].isAllowed
	for ; record < len(b.records); record++ {
		place := b.found.at(record*len(b.features) + slot)
		text := b.records[record][place.start:place.end]
		switch {
		case text == "" && mayBeAbsent:
		case c.dtype == tensor.Float32 && c.addOneFloat(text):
		case c.dtype == tensor.String && c.addShortStrings(text, f.form == dense):
		default:
			return record
		}
		c.rowSplits = append(c.rowSplits, c.count())
		c.recordSplits = append(c.recordSplits, len(c.rowSplits)-1)
	}
	return record
}

// addOneFloat reads a Feature that is a packed list of one float, and adds nothing of any other.
func (c *column) addOneFloat(feature string) bool {
	const tagsAndSizes = "\x12\x06\x0a\x04"
	if len(feature) != 8 || feature[:4] != tagsAndSizes {
		return false
	}
	c.floats = append(c.floats, math.Float32frombits(binary.LittleEndian.Uint32([]byte(feature[4:]))))
	return true
}

// addShortStrings reads a Feature that is a few short strings, and adds nothing of any other.
func (c *column) addShortStrings(feature string, mustBeOne bool) bool {
	const stringsField = 1
	list, ok := shortField(feature, span{0, len(feature)}, stringsField)
	ok = ok && list.end == len(feature)
	texts := c.strings
	for ok && list.start < list.end {
		var value span
		if value, ok = shortField(feature, list, repeatedField); ok {
			texts = append(texts, feature[value.start:value.end])
			list.start = value.end
		}
	}
	if !ok || mustBeOne && len(texts) != len(c.strings)+1 {
		clear(c.strings[len(c.strings):min(len(texts), cap(c.strings))])
		return false
	}
	c.strings = texts
	return true
}
