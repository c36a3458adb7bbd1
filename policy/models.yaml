# CPU models, built from core designs and the features of features.yaml. README.md says how to add
# one. `general`, `fixed`, `width` and `usual` stand in for CPUID under --cpu.

cores:
  intel:
    {general: 0-3, fixed: 0-2, width: 48, usual: [aperf, perf-capabilities, perfmon-2, perfmon-3]}
  nehalem:
    like: intel
    has: [platform-registers, smi-count, load-latency, turbo-ratios, prefetch, prefetch-four,
          offcore-0, offcore-nehalem, filters-per-core]
  westmere: {like: nehalem, has: offcore}
  sandy-bridge:
    like: westmere
    usual: energy-bias
    lacks: [offcore-nehalem, filters-per-core]
    has: [bus-100mhz, offcore-sandy-bridge]
  sandy-bridge-ep: {like: sandy-bridge, lacks: offcore-sandy-bridge, has: offcore-sandy-bridge-ep}
  haswell: {like: sandy-bridge-ep}
  skylake: {like: haswell, usual: [perfmon-4, hwp], has: [pperf, frontend]}
  # Linux has no masks for this core's offcore registers.
  palm-cove: {like: skylake, lacks: [offcore, offcore-sandy-bridge-ep]}
  sunny-cove:
    like: skylake
    general: 0-7
    fixed: 0-3
    usual: anythread-deprecated
    lacks: offcore-sandy-bridge-ep
    has: [perf-metrics, offcore-ice-lake]
  golden-cove:
    {like: sunny-cove, lacks: offcore-ice-lake, has: [frontend-wide, offcore-golden-cove]}
  lion-cove:
    like: golden-cove
    general: 0-9
    usual: perfmon-6
    lacks: offcore-golden-cove
    has: offcore-lion-cove
  # Four off-module response registers take the place of the two offcore ones.
  panther-cove:
    {like: lion-cove, general: 0-7, lacks: [offcore, offcore-lion-cove], has: off-module}

  bonnell: {like: intel, general: 0-1, width: 40}
  silvermont:
    like: bonnell
    usual: energy-bias
    has: [platform-registers, smi-count, offcore, offcore-silvermont, l2-per-module,
          offcore-per-module]
  knights: {like: silvermont, lacks: offcore-silvermont, has: offcore-knights}
  goldmont:
    like: silvermont
    general: 0-3
    width: 48
    usual: perfmon-4
    lacks: [offcore-silvermont, offcore-per-module]
    has: [ratios, prefetch, offcore-goldmont]
  tremont:
    {like: goldmont, usual: anythread-deprecated, lacks: offcore-goldmont, has: offcore-tremont}
  client-tremont: {like: tremont, usual: hwp}
  gracemont:
    like: tremont
    general: 0-5
    usual: hwp
    lacks: offcore-tremont
    has: [pperf, load-latency, offcore-gracemont]
  crestmont: {like: gracemont, general: 0-7, lacks: offcore-gracemont, has: offcore-crestmont}
  skymont: {like: crestmont, fixed: [0-2, 4-6], usual: perfmon-6}
  arctic-wolf:
    {like: skymont, lacks: [offcore, offcore-crestmont], has: [off-module, off-module-wide]}

  # On hybrid models, frequency ratios have another scale, and another register holds their limit.
  hybrid-golden-cove: {like: golden-cove, lacks: ratios}
  hybrid-lion-cove: {like: lion-cove, lacks: ratios}
  coyote-cove: {like: panther-cove, lacks: ratios}
  # Linux gives both of Lakefield's cores the architectural counters only.
  lakefield-sunny-cove:
    {like: sunny-cove, general: 0-3, fixed: 0-2,
     lacks: [ratios, perf-metrics, offcore, offcore-ice-lake]}
  lakefield-tremont: {like: client-tremont, lacks: [ratios, offcore, offcore-tremont]}

  amd: {general: 0-5, width: 48, usual: [aperf, amd-core-counters]}
  zen:
    like: amd
    usual: [amd-pstates, amd-frequency-copies, amd-rapl, amd-irperf, amd-fabric-counters,
            amd-l3-counters]
  # Before Zen 4, only the parts for laptops report CPPC, and only Milan reports prefetch control.
  mobile-zen: {like: zen, usual: amd-cppc}
  milan: {like: zen, usual: [amd-prefetch-control, rdt]}
  zen4: {like: zen, usual: [amd-cppc, amd-perfmon-2, amd-prefetch-control, rdt]}

vendors:
  GenuineIntel:
    has: intel
    unknown_core: intel
    models:
      Nehalem:
        {family: 6, models: [0x1a, 0x1e, 0x1f], core: nehalem,
         has: [nehalem-idle, uncore-at-0x391]}
      Nehalem-EX: {family: 6, models: 0x2e, core: nehalem, has: [nehalem-idle, uncore-from-0xc00]}
      Westmere:
        {family: 6, models: [0x25, 0x2c], core: westmere, has: [nehalem-idle, uncore-at-0x391]}
      Westmere-EX: {family: 6, models: 0x2f, core: westmere, has: [nehalem-idle, uncore-from-0xc00]}
      Sandy Bridge, Ivy Bridge:
        {family: 6, models: [0x2a, 0x3a], core: sandy-bridge,
         has: [sandy-bridge-idle, rapl, rapl-cores, rapl-graphics, snb-boxes]}
      Sandy Bridge-EP, Ivy Bridge-EP:
        {family: 6, models: [0x2d, 0x3e], core: sandy-bridge-ep,
         has: [sandy-bridge-idle, rapl-server, uncore-from-0xc00]}
      Haswell:
        {family: 6, models: [0x3c, 0x46], core: haswell,
         has: [sandy-bridge-idle, rapl-client, limit-reasons, snb-boxes]}
      Haswell-L:
        {family: 6, models: 0x45, core: haswell,
         has: [deep-idle, rapl-client, limit-reasons, snb-boxes]}
      Haswell-X:
        {family: 6, models: 0x3f, core: haswell,
         has: [sandy-bridge-idle, rapl-server, fixed-dram-unit, uncore-ratio, limit-reasons,
               hsx-boxes],
         usual: rdt-monitoring}
      Broadwell:
        {family: 6, models: 0x3d, core: haswell, has: [deep-idle, rapl-client, snb-boxes]}
      Broadwell-G:
        {family: 6, models: 0x47, core: haswell,
         has: [sandy-bridge-idle, rapl-client, snb-boxes]}
      Broadwell-X, Broadwell-D:
        {family: 6, models: [0x4f, 0x56], core: haswell,
         has: [sandy-bridge-idle, rapl-server, fixed-dram-unit, uncore-ratio, hsx-boxes],
         usual: rdt}
      Skylake, Kaby Lake, Coffee Lake, Comet Lake:
        {family: 6, models: [0x4e, 0x5e, 0x8e, 0x9e, 0xa5, 0xa6], core: skylake,
         has: [deep-idle, rapl-all, skl-boxes]}
      Skylake-X, Cascade Lake:
        {family: 6, models: 0x55, core: skylake,
         has: [sandy-bridge-idle, rapl-server, fixed-dram-unit, uncore-ratio, skx-boxes],
         usual: rdt}
      Cannon Lake: {family: 6, models: 0x66, core: palm-cove, has: [c1, deep-idle, rapl-all]}
      Ice Lake, Tiger Lake, Rocket Lake:
        {family: 6, models: [0x7d, 0x7e, 0x8c, 0x8d, 0xa7], core: sunny-cove,
         has: [ice-lake-idle, rapl-all, icl-boxes]}
      Ice Lake-NNPI:
        {family: 6, models: 0x9d, core: sunny-cove, has: [ice-lake-idle, rapl-all, icl-boxes],
               added: all}
      Lakefield:
        {family: 6, models: 0x8a, core: lakefield-sunny-cove, efficiency_core: lakefield-tremont,
         has: [ice-lake-idle, rapl-all], added: all}
      Ice Lake-X, Ice Lake-D:
        {family: 6, models: [0x6a, 0x6c], core: sunny-cove,
         has: [server-idle, rapl-server, rapl-platform, fixed-dram-unit, uncore-ratio, icx-boxes],
         usual: rdt}
      Sapphire Rapids, Emerald Rapids:
        {family: 6, models: [0x8f, 0xcf], core: golden-cove,
         has: [server-idle, rapl-server, rapl-platform, fixed-platform-unit, uncore-ratio,
               spr-boxes],
         usual: rdt}
      Granite Rapids:
        {family: 6, models: [0xad, 0xae], core: golden-cove,
         has: [server-idle, rapl-new-server, fixed-platform-unit, gnr-boxes],
         usual: rdt}
      # This model's RAPL interface is not in MSRs.
      Diamond Rapids:
        {family: 19, models: 0x01, core: panther-cove, has: [server-idle, module-c6], added: all}
      # These lack package C7 and C9, but turbostat up to 6.1 stops if it cannot read them.
      Alder Lake, Raptor Lake:
        {family: 6, models: [0x97, 0x9a, 0xb7, 0xba, 0xbf], core: hybrid-golden-cove,
         efficiency_core: gracemont, has: [ice-lake-idle, rapl-all, uncore-adl]}
      Bartlett Lake:
        {family: 6, models: 0xd7, core: golden-cove, has: [ice-lake-idle, rapl-all], added: all}
      Meteor Lake, Arrow Lake-U:
        {family: 6, models: [0xaa, 0xac, 0xb5], core: hybrid-golden-cove,
         efficiency_core: crestmont,
         has: [ice-lake-idle, rapl-all, mtl-boxes]}
      Arrow Lake-H:
        {family: 6, models: 0xc5, core: hybrid-lion-cove, efficiency_core: skymont,
         has: [ice-lake-idle, rapl-all, mtl-boxes], lacks: perfmon-6}
      Arrow Lake:
        {family: 6, models: 0xc6, core: hybrid-lion-cove, efficiency_core: skymont,
         has: [ice-lake-idle, rapl-all, mtl-boxes]}
      Lunar Lake:
        {family: 6, models: 0xbd, core: hybrid-lion-cove, efficiency_core: skymont,
         has: [lunar-lake-idle, rapl-all, lnl-boxes]}
      Panther Lake, Wildcat Lake:
        {family: 6, models: [0xcc, 0xd5, 0xe5], core: hybrid-lion-cove,
         efficiency_core: skymont,
         has: [lunar-lake-idle, rapl-all]}
      Nova Lake:
        {family: 18, models: [0x01, 0x03], core: coyote-cove, efficiency_core: arctic-wolf,
         has: [lunar-lake-idle, module-c6, rapl-all], added: all}

      Bonnell, Saltwell:
        {family: 6, models: [0x1c, 0x26, 0x27, 0x35, 0x36], core: bonnell,
         has: [atom-pc2-pc4, atom-pc6]}
      Silvermont:
        {family: 6, models: 0x37, core: silvermont,
         has: [c1, c6, module-c6, atom-pc6, rapl, rapl-cores, rapl-multiplies]}
      Silvermont for phones:
        {family: 6, models: [0x4a, 0x5a], core: silvermont, has: [c1, rapl, rapl-multiplies]}
      SoFIA: {family: 6, models: 0x5d, core: silvermont, has: c1}
      Avoton:
        {family: 6, models: 0x4d, core: silvermont, has: [c1, c6, pc3, atom-pc6, rapl, rapl-cores]}
      Airmont:
        {family: 6, models: 0x4c, core: silvermont,
         has: [c1, c3, c6, pc3, pc6, atom-pc6, rapl, rapl-cores, rapl-multiplies]}
      Lightning Mountain:
        {family: 6, models: 0x75, core: silvermont, has: [c1, c6, atom-pc6], lacks: energy-bias,
         added: all}
      Goldmont, Goldmont Plus:
        {family: 6, models: [0x5c, 0x7a], core: goldmont, has: [c1, deep-idle, rapl-client],
         lacks: energy-bias}
      Denverton:
        {family: 6, models: 0x5f, core: goldmont, has: [server-idle, c3, pc3, pc10, rapl-client]}
      Snow Ridge: {family: 6, models: 0x86, core: tremont, has: [server-idle, c3, pc3, pc10, rapl]}
      Elkhart Lake, Jasper Lake:
        {family: 6, models: [0x96, 0x9c], core: client-tremont, has: [c1, deep-idle, rapl-client],
         added: hwp}
      Alder Lake-N:
        {family: 6, models: 0xbe, core: gracemont, has: [ice-lake-idle, rapl-all, uncore-adl]}
      Sierra Forest:
        {family: 6, models: 0xaf, core: crestmont, has: [server-idle, module-c6, rapl-new-server,
               gnr-boxes],
         usual: rdt}
      Grand Ridge:
        {family: 6, models: 0xb6, core: crestmont, has: [c1, c6, module-c6, rapl-new-server]}
      Clearwater Forest:
        {family: 6, models: 0xdd, core: skymont, has: [server-idle, module-c6, rapl-new-server,
               gnr-boxes],
         usual: rdt}
      Knights Landing, Knights Mill:
        {family: 6, models: [0x57, 0x85], core: knights,
         has: [knights-c6, pc2, pc3, pc6, rapl, rapl-dram, fixed-dram-unit]}

  AuthenticAMD:
    has: amd
    unknown_core: amd
    models:
      Zen 1: {family: 0x17, models: [0x00-0x2f, 0x50-0x5f], core: zen}
      Zen 2: {family: 0x17, models: [0x30-0x4f, 0x70-0x7f, 0xa0-0xaf], core: zen, has: zen2-boxes,
         usual: rdt}
      Zen 2 for laptops:
        {family: 0x17, models: [0x60-0x6f, 0x90-0x91], core: mobile-zen, added: amd-cppc,
               has: zen2-boxes}
      Zen 2 for consoles: {family: 0x17, models: 0x84, core: zen, added: all}
      Milan:
        {family: 0x19, models: 0x00-0x0f, core: milan, added: amd-prefetch-control, has: zen3-boxes}
      Zen 3: {family: 0x19, models: 0x20-0x3f, core: zen, has: zen3-boxes,
         usual: rdt}
      Zen 3 for laptops: {family: 0x19, models: 0x40-0x5f, core: mobile-zen, has: zen3-boxes}
      Zen 4: {family: 0x19, models: [0x10-0x1f, 0x60-0xaf], core: zen4, has: zen4-boxes}
      Zen 5:
        {family: 0x1a, models: [0x00-0x2f, 0x40-0x4f, 0x60-0x7f, 0xd0-0xd7], core: zen4, has: zen4-boxes}
      Zen 6:
        {family: 0x1a, models: [0x50-0x5f, 0x80-0xaf, 0xc0-0xcf, 0xd8-0xef], core: zen4, added: all}

  HygonGenuine:
    has: amd
    unknown_core: amd
    models:
      Dhyana and later: {family: 0x18, models: 0x00-0x1f, core: zen, added: [all, amd]}
