# The prefactor-free model as `nbfit hyperopt` tuned it on a global dataset, here on the demo's data.
# For another fit, replace `dataset_inputs`, `datacuts`, `theory`, `positivity` and `integrability`.
description: The tuned prefactor-free model on the demo's data

dataset_inputs:
- {dataset: NMC_NC_NOTFIXED_EM-F2, variant: legacy_dw}
- {dataset: NMC_NC_NOTFIXED_P_EM-SIGMARED, variant: legacy}
- {dataset: SLAC_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
- {dataset: SLAC_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
- {dataset: BCDMS_NC_NOTFIXED_P_EM-F2, variant: legacy_dw}
- {dataset: BCDMS_NC_NOTFIXED_D_EM-F2, variant: legacy_dw}
- {dataset: CHORUS_CC_NOTFIXED_PB_NU-SIGMARED, variant: legacy_dw}
- {dataset: CHORUS_CC_NOTFIXED_PB_NB-SIGMARED, variant: legacy_dw}
- {dataset: HERA_NC_225GEV_EP-SIGMARED, variant: legacy}
- {dataset: HERA_NC_251GEV_EP-SIGMARED, variant: legacy}
- {dataset: HERA_NC_300GEV_EP-SIGMARED, variant: legacy}
- {dataset: HERA_NC_318GEV_EP-SIGMARED, variant: legacy}
- {dataset: HERA_NC_318GEV_EM-SIGMARED, variant: legacy}
- {dataset: HERA_CC_318GEV_EP-SIGMARED, variant: legacy}
- {dataset: HERA_CC_318GEV_EM-SIGMARED, variant: legacy}
- {dataset: DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO, variant: legacy}
- {dataset: CDF_Z0_1P96TEV_ZRAP, variant: legacy}
- {dataset: D0_WPWM_1P96TEV_ASY, variant: legacy}

datacuts:
  t0pdfset: nbfit_demo_t0
  q2min: 5.0
  w2min: 12.5

theory:
  theoryid: 90_000_000

trvlseed: 1
nnseed: 2
mcseed: 3
genrep: true
diagonal_frac: 0.75

parameters:
  input: ecdf
  feature_scaling_points: 17
  prefactor: none
  nodes_per_layer: [44, 23, 29, 40, 8]
  activation_per_layer: [tanh, tanh, tanh, tanh, linear]
  initializer: spread
  optimizer: {optimizer_name: Nadam, learning_rate: 1.202e-3, clipnorm: 3.836e-6}
  epochs: 31857
  stopping_patience: 0.35
  threshold_chi2: 3.5
  positivity: {initial: 46.99}
  integrability: {initial: 10}

fitting:
  fitbasis: EVOL
  basis: [{fl: sng}, {fl: g}, {fl: v}, {fl: v3}, {fl: v8}, {fl: t3}, {fl: t8}, {fl: t15}]

positivity:
  posdatasets:
  - {dataset: NNPDF_POS_2P24GEV_XUQ, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XUB, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XDQ, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XDB, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XSQ, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XSB, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XCQ, maxlambda: 1e6}
  - {dataset: NNPDF_POS_2P24GEV_XGL, maxlambda: 1e6}

integrability:
  integdatasets:
  - {dataset: NNPDF_INTEG_3GEV_XT3, maxlambda: 1e2}
  - {dataset: NNPDF_INTEG_3GEV_XT8, maxlambda: 1e2}
