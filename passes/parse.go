package passes

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kfrt/kfrt/status"
)

// Parse reads a pipeline: names of passes or pipelines, separated by commas. Options follow a pass's
// name in braces, as name=value pairs separated by commas or spaces. Empty text is the pipeline that
// does nothing. An unknown name is NotFound, and any other mistake InvalidArgument.
func (r *Registry) Parse(text string) (*Pipeline, error) {
	pipeline := &Pipeline{registry: r}
	rest := strings.TrimSpace(text)
	for more := rest != ""; more; rest, more = strings.CutPrefix(rest, ",") {
		name, options, after, err := cutStep(rest)
		if err != nil {
			return nil, err
		}
		steps, err := r.resolve(name, options)
		if err != nil {
			return nil, err
		}
		pipeline.steps = append(pipeline.steps, steps...)
		rest = after
	}
	if rest != "" {
		return nil, status.Errorf(status.InvalidArgument, "the pipeline needs a comma before %.40q", rest)
	}
	return pipeline, nil
}

func isNameRune(r rune) bool {
	return r == '-' || r == '_' || r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// cutStep splits "name{options} rest" into its parts.
func cutStep(text string) (name, options, rest string, err error) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeftFunc(text, isNameRune)
	name = text[:len(text)-len(rest)]
	if name == "" {
		return "", "", "", status.Errorf(status.InvalidArgument, "the pipeline needs the name of a pass at %.40q", text)
	}
	rest, hasOptions := strings.CutPrefix(strings.TrimSpace(rest), "{")
	if hasOptions {
		var closed bool
		options, rest, closed = strings.Cut(rest, "}")
		if !closed {
			return "", "", "", status.Errorf(status.InvalidArgument, "the options of pass %q lack their closing brace", name)
		}
	}
	return name, options, strings.TrimSpace(rest), nil
}

func (r *Registry) resolve(name, options string) ([]step, error) {
	e := r.find(name)
	if e == nil {
		var known []string
		for _, description := range r.List() {
			known = append(known, description.Name)
		}
		return nil, status.Errorf(status.NotFound, "there is no pass or pipeline %q; there are: %s", name, strings.Join(known, ", "))
	}
	values, err := parseOptions(e.Options, options)
	if err != nil {
		return nil, status.Annotate(err, "pass %q", name)
	}
	if e.pass == nil {
		return e.steps, nil
	}
	return []step{{pass: e.pass, options: values}}, nil
}

func parseOptions(declared []Option, text string) (map[string]any, error) {
	values, names := map[string]any{}, []string{}
	for _, option := range declared {
		values[option.Name] = option.Default
		names = append(names, option.Name)
	}
	for _, pair := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		name, value, ok := strings.Cut(pair, "=")
		i := slices.Index(names, name)
		if i < 0 {
			return nil, status.Errorf(status.InvalidArgument, "there is no option %q; the options are %v", name, names)
		}
		if !ok {
			return nil, status.Errorf(status.InvalidArgument, "option %q needs a value, as in %s=%v", name, name, declared[i].Default)
		}
		var err error
		if values[name], err = declared[i].parse(value); err != nil {
			return nil, err
		}
	}
	return values, nil
}
