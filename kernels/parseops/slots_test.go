package parseops

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeysThatDifferInOneByteOrInLengthHaveTheirOwnSlots(t *testing.T) {
	var keys []string
	for size := range 2 * longestInDigest {
		zeros := strings.Repeat("\x00", size)
		keys = append(keys, zeros)
		for at := range size {
			keys = append(keys, zeros[:at]+"a"+zeros[at+1:])
		}
	}
	table := newSlotTable(len(keys))
	for slot, key := range keys {
		require.Equal(t, noSlot, table.find(key), "%q", key)
		require.Equal(t, slot, table.add(key, slot), "%q", key)
	}
	for slot, key := range keys {
		require.Equal(t, slot, table.find(key), "%q", key)
		require.Equal(t, slot, table.add(key, len(keys)), "%q", key)
	}
}
