package main

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestReplay(t *testing.T) {
	diamond := func() map[int]*stream {
		loop := phase{chunks: slices.Repeat([]time.Duration{10}, 8), threads: 8}
		return map[int]*stream{
			0: {phases: []phase{loop}},
			1: {phases: []phase{{serial: 100}}, after: []int{0}},
			2: {phases: []phase{{serial: 60}}, after: []int{0}},
			3: {phases: []phase{{serial: 5}}, after: []int{1, 2}},
		}
	}
	assert.EqualValues(t, 80+160+5, simulator{}.replay(diamond(), 1))
	assert.EqualValues(t, 20+100+5, simulator{}.replay(diamond(), 4))
	assert.Greater(t, simulator{handOff: 1}.replay(diamond(), 4), time.Duration(125))
}
