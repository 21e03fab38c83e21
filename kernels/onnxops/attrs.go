package onnxops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
)

// readAttrs reads attributes into the variables that their names map to.
func readAttrs(c *fallback.OpKernelConstruction, variables map[string]any) error {
	for name, variable := range variables {
		if err := c.GetAttr(name, variable); err != nil {
			return err
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}
