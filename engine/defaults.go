package engine

import (
	"context"

	"github.com/kfrt/kfrt/internal/frontend"
)

// A file may let every weight be an optional input. Few calls give one, so the usual program holds the defaults as
// constants, and the program that reads them as arguments is compiled when a call first needs it.

// compileWithDefaults compiles an entry whose function has a form for calls that give no optional input.
func (m *Model) compileWithDefaults(ctx context.Context, entry *frontend.Entry) (*compiled, error) {
	usual, general := *entry, *entry
	usual.Function = entry.WithDefaults
	usual.WithDefaults = nil
	general.WithDefaults = nil
	result, err := m.compileEntry(ctx, &usual)
	if err != nil {
		return nil, err
	}
	var once compileOnce
	result.entry.overridden = func(ctx context.Context) (*compiled, error) {
		return once.get(ctx, func(ctx context.Context) (*compiled, error) { return m.compileEntry(ctx, &general) })
	}
	return result, nil
}

// forCall returns c, or its sibling if a call gives an input whose default c holds.
func (c *compiled) forCall(ctx context.Context, isGiven func(argument int) bool) (*compiled, error) {
	if c.entry.overridden == nil {
		return c, nil
	}
	for argument, byDefault := range c.entry.defaults {
		if byDefault != nil && isGiven(argument) {
			return c.entry.overridden(ctx)
		}
	}
	return c, nil
}
