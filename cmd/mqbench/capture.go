package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/mqbench/mqbench/internal/secret"
	"github.com/mqbench/mqbench/internal/text"
	"github.com/mqbench/mqbench/reports"
	"github.com/mqbench/mqbench/topology/management"
	"github.com/mqbench/mqbench/workloads/capture"
)

var captureCommand = command{
	name:     "capture",
	operands: "URL -o FILE.yaml",
	summary:  "Watch a live RabbitMQ, and write a scenario of its traffic and consumers",
	details: "URL is that of the management API, and the password may be in MQBENCH_PASSWORD. Capture only reads,\n" +
		"and needs the monitoring tag. The topology goes to FILE.definitions.json. Each value that is an\n" +
		"estimate, an assumption or unknown is marked. Ctrl-C ends early and keeps what was seen.",
	examples: []string{
		"mqbench capture http://monitor@localhost:15672 -o shop.yaml",
		"mqbench capture https://monitor@mq.example.com --vhost shop --duration 15m -o shop.yaml",
	},
	measures: true,
	declare: func(flags *pflag.FlagSet) action {
		var api management.Options
		path := flags.StringP("output", "o", "", "write the scenario to this `FILE`.yaml")
		duration := flags.DurationP("duration", "z", capture.DefaultDuration, "`TIME` to watch for")
		flags.StringVar(&api.Vhost, "vhost", "", "`NAME` of the virtual host (default / or the only one)")
		flags.DurationVar(&api.Timeout, "timeout", management.DefaultTimeout, "`TIME` to wait for each answer")
		flags.StringVar(&api.TLS.CAFile, "ca-file", "", "`FILE` of PEM certificates to trust for https (default: the system's)")
		flags.StringVar(&api.TLS.CertFile, "cert-file", "", "`FILE` of the PEM client certificate")
		flags.StringVar(&api.TLS.KeyFile, "key-file", "", "`FILE` of the client certificate's PEM key")
		flags.BoolVar(&api.TLS.Insecure, "insecure", false, "do not verify the broker's certificate")
		return func(ctx context.Context, std streams, operands []string) error {
			switch {
			case len(operands) != 1:
				return errors.New("give one URL, that of the management API, such as http://localhost:15672")
			case *path == "":
				return errors.New("give the scenario's file with -o FILE.yaml")
			case *duration < capture.MinDuration:
				return fmt.Errorf("--duration must be at least %v, for the broker to renew its statistics", capture.MinDuration)
			case api.Timeout <= 0:
				return errors.New("--timeout must be above 0")
			}
			api.URL, api.Password = operands[0], os.Getenv(secret.Variable)
			if err := api.Validate(); err != nil {
				return err
			}
			files, err := capture.FilesAt(*path)
			if err != nil {
				return err
			}
			return unfinished(captureSystem(ctx, std, api, *duration, files))
		}
	},
}

func captureSystem(ctx context.Context, std streams, api management.Options, duration time.Duration, files capture.Files) error {
	client, err := management.Connect(ctx, api)
	if err != nil {
		return err
	}
	defer client.Close()
	status, nextLog := newStatusLine(std.err, 0, nil), time.Duration(0)
	system, err := capture.Watch(ctx, client, duration, func(p capture.Progress) {
		if line := reports.CaptureProgress(p, duration); status.terminal != nil {
			status.write(line)
		} else if p.Elapsed >= nextLog {
			nextLog = p.Elapsed + duration/10
			fmt.Fprintln(std.err, line)
		}
	})
	if status.clear(); err != nil {
		return err
	}
	err = system.Save(files)
	summary := string(reports.CaptureSummary(system))
	if err == nil {
		summary += fmt.Sprintf("\nWrote %s and %s. Next: mqbench simulate %[1]s\n",
			text.Printable(files.Scenario), text.Printable(files.Definitions))
	}
	return errors.Join(err, show(std, summary), ctx.Err())
}
