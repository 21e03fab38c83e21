package main

import (
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
)

// drawChart draws the speed-up on each model, with a bar for each race and a line where kfrt only ties.
func drawChart(path, cpu string, races []race) error {
	const barWidth, headroom = 22, 1.25
	chart := plot.New()
	chart.Title.Text = "kfrt's speed-up over the best peer, on " + cpu
	chart.Y.Label.Text = "best peer's latency / kfrt's"
	chart.Legend.Top, chart.Legend.Left = true, true
	chart.NominalX(models...)
	for i, r := range races {
		var speedUps plotter.Values
		for _, model := range models {
			speedUps = append(speedUps, r.Workloads[model].SpeedUp)
		}
		bars, err := plotter.NewBarChart(speedUps, barWidth)
		if err != nil {
			return err
		}
		bars.Color = plotutil.Color(i + 1)
		bars.LineStyle.Width = 0
		bars.Offset = barWidth * (vg.Length(i) - vg.Length(len(races)-1)/2)
		chart.Add(bars)
		chart.Legend.Add(r.label(), bars)
	}
	tie := plotter.NewFunction(func(float64) float64 { return 1 })
	tie.Color, tie.Dashes = color.Black, plotutil.Dashes(1)
	chart.Add(tie)
	chart.Y.Max *= headroom
	return chart.Save(18*vg.Centimeter, 8*vg.Centimeter, path)
}
