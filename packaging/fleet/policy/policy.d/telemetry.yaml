grants:
  - user: telegraf
    optional: true
    profiles: [energy]
