"""Where traffic comes from: tables of records, sensors' logs, and logs that grow."""
