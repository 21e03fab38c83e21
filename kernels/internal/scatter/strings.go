package scatter

import (
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
)

// appendStrings builds each result once, however many updates meet it. It changes nothing if the text would be too long.
func appendStrings(ctx *fallback.OpKernelContext, j job) error {
	j.endRow, j.endColumn = j.dst.Len()/j.Width, j.Width
	results := map[*string]*strings.Builder{}
	size := 0
	for dst, src := range pairs[string](&j) {
		for i, suffix := range src {
			result, prefix := results[&dst[i]], ""
			if result == nil {
				result, prefix = new(strings.Builder), dst[i]
				results[&dst[i]] = result
			}
			size += len(prefix) + len(suffix)
			if err := textkit.CheckSize(ctx, size); err != nil {
				return err
			}
			result.WriteString(prefix)
			result.WriteString(suffix)
		}
	}
	for dst, result := range results {
		*dst = result.String()
	}
	return nil
}
