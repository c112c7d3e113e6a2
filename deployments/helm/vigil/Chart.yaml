apiVersion: v2
name: vigil
description: Watches hospital patients for deterioration. Its servers are not part of the chart.
type: application
version: 0.2.0
