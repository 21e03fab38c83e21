package window

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

// PlanarAttrs declares how a filter moves over images.
var PlanarAttrs = []string{
	"strides: list(int)", "padding: {'SAME', 'VALID', 'EXPLICIT'}", "explicit_paddings: list(int) = []", "dilations: list(int) = [1, 1, 1, 1]",
}

// ReadSpec reads a window over dims spatial dimensions from the attribute "padding", and from those of
// "data_format", "strides", "dilations", "rates" and "explicit_paddings" that the node has.
func ReadSpec(attrs opmeta.Attrs, dims int) (Spec, error) {
	s, err := ReadLayout(attrs, dims)
	if err != nil {
		return s, err
	}
	for _, attr := range []struct {
		name string
		dst  *[3]int
	}{{"strides", &s.Strides}, {"dilations", &s.Dilations}, {"rates", &s.Dilations}} {
		if attrs[attr.name] == nil {
			continue
		}
		var values []int
		err := attrs.Get(attr.name, &values)
		if err == nil && (len(values) > 0 || attr.name != "dilations") {
			*attr.dst, err = s.Spatial(attr.name, values)
		}
		if err != nil {
			return s, err
		}
	}
	return s, nil
}

// ReadLayout is [ReadSpec] for a caller that reads the strides itself. Strides and dilations are left at 1.
func ReadLayout(attrs opmeta.Attrs, dims int) (Spec, error) {
	s := Spec{Dims: dims, Strides: [3]int{1, 1, 1}, Dilations: [3]int{1, 1, 1}}
	if err := attrs.Get("padding", &s.Padding); err != nil {
		return s, err
	}
	format := string(attrs["data_format"].GetS())
	if strings.Contains(format, "VECT") {
		return s, status.Errorf(status.Unimplemented, "data_format %q is not supported", format)
	}
	s.ChannelsFirst = strings.HasPrefix(format, "NC") || format == "CHANNELS_FIRST"
	err := s.readPaddings(attrs)
	return s, err
}

// Spatial picks depth, height and width from a list, such as strides or ksize, that has a value for each
// dimension of the input. Those for batch and channels must be 1.
func (s *Spec) Spatial(name string, values []int) ([3]int, error) {
	spatial := [3]int{1, 1, 1}
	if len(values) != s.Dims+2 {
		return spatial, status.Errorf(status.InvalidArgument, "%s must have %d values, got %d", name, s.Dims+2, len(values))
	}
	for _, value := range values {
		if value < 1 || value > maxExtent {
			return spatial, status.Errorf(status.InvalidArgument, "%s must be between 1 and %d, got %d", name, maxExtent, value)
		}
	}
	if values[0] != 1 || values[s.channelAxis()] != 1 {
		return spatial, status.Errorf(status.Unimplemented, "%s other than 1 along the batch or the channels is not supported", name)
	}
	copy(spatial[3-s.Dims:], values[s.firstSpatialAxis():])
	return spatial, nil
}

func (s *Spec) readPaddings(attrs opmeta.Attrs) error {
	var values []int
	if attrs["explicit_paddings"] != nil {
		if err := attrs.Get("explicit_paddings", &values); err != nil {
			return err
		}
	}
	want := 0
	if s.Padding == opmeta.PaddingExplicit {
		want = 2 * (s.Dims + 2)
	}
	if len(values) != want {
		return status.Errorf(status.InvalidArgument, "explicit_paddings must have %d values when padding is %s, got %d", want, s.Padding, len(values))
	}
	for i, value := range values {
		spatial := i/2 - s.firstSpatialAxis()
		switch isSpatial := spatial >= 0 && spatial < s.Dims; {
		case value < 0 || value > maxExtent/2 || !isSpatial && value != 0:
			return status.Errorf(status.InvalidArgument, "explicit_paddings must be between 0 and %d, and 0 for batch and channels, got %v", maxExtent/2, values)
		case isSpatial && i%2 == 0:
			s.Before[3-s.Dims+spatial] = value
		case isSpatial:
			s.After[3-s.Dims+spatial] = value
		}
	}
	return nil
}

// SetAttrs writes the strides and the padding, and the dilations if attrs has that attribute or they are not 1.
func (s *Spec) SetAttrs(attrs opmeta.Attrs) {
	attrs.Set("strides", s.AllAxes(s.Strides))
	if attrs["dilations"] != nil || s.IsDilated() {
		attrs.Set("dilations", s.AllAxes(s.Dilations))
	}
	padding := s.Padding
	paddings := []int{}
	if s.IsUnpadded() {
		padding = opmeta.PaddingValid
	}
	if padding == opmeta.PaddingExplicit {
		paddings = make([]int, 2*(s.Dims+2))
		for i := range s.Dims {
			axis := s.firstSpatialAxis() + i
			paddings[2*axis] = s.Before[3-s.Dims+i]
			paddings[2*axis+1] = s.After[3-s.Dims+i]
		}
	}
	attrs.Set("padding", padding)
	attrs.Set("explicit_paddings", paddings)
}

// AllAxes undoes [Spec.Spatial].
func (s *Spec) AllAxes(spatial [3]int) []int {
	values := slices.Repeat([]int{1}, s.Dims+2)
	copy(values[s.firstSpatialAxis():], spatial[3-s.Dims:])
	return values
}
