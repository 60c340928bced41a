from replicakit.cli import main

raise SystemExit(main())
