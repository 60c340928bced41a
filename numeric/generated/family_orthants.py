"""Generated from the orthants of threshold units.

Do not edit. To update: replicakit regenerate
Printed by sympy 1.14.0.
"""

import math

from replicakit.numeric.special.bivariate import orthants
from replicakit.numeric.special.jit import kernel
from replicakit.numeric.special.normal import ndtr, npdf


@kernel
def single(h_1: float) -> tuple[float, float, float]:
    """P(X < h), then its gradient and its Hessian's upper triangle."""
    P = ndtr(h_1)
    t0 = npdf(h_1)
    P_1 = t0
    P_11 = -h_1*t0
    return P, P_1, P_11


@kernel
def pair(h_1: float, h_2: float, c_12: float) -> tuple[float, float, float, float, float, float]:
    """P(X_1 < h_1, X_2 < h_2), then its gradient and its Hessian's upper triangle."""
    t0 = c_12 + 1
    t1 = 1 - c_12
    P = orthants(h_1, h_2, t0, t1)[0]
    t2 = npdf(h_1)
    t3 = 1/math.sqrt(t0*t1)
    t4 = t3*(-c_12*h_1 + h_2)
    t5 = t2*ndtr(t4)
    P_1 = t5
    t6 = npdf(h_2)
    t7 = t3*(-c_12*h_2 + h_1)
    t8 = t6*ndtr(t7)
    P_2 = t8
    t9 = t2*t3*npdf(t4)
    P_11 = -c_12*t9 - h_1*t5
    P_12 = t9
    P_22 = -c_12*t3*t6*npdf(t7) - h_2*t8
    return P, P_1, P_2, P_11, P_12, P_22


@kernel
def triple(h_1: float, h_2: float, h_3: float, c_12: float, c_13: float, c_23: float) -> tuple[float, float, float, float, float, float, float, float, float]:
    """The gradient and the Hessian's upper triangle of P(X < h) in three dimensions."""
    t0 = npdf(h_1)
    t1 = 1 - c_13
    t2 = c_13 + 1
    t3 = 1/math.sqrt(t1*t2)
    t4 = -h_3
    t5 = -c_13*h_1 - t4
    t6 = t3*t5
    t7 = -c_12*c_13 + c_23
    t8 = c_12 + 1
    t9 = 1 - c_12
    t10 = 1/math.sqrt(t8*t9)
    t11 = t10*t3*t7
    t12 = t11 + 1
    t13 = 1 - t11
    t14 = -h_2
    t15 = -c_12*h_1 - t14
    t16 = t10*t15
    P_1 = t0*orthants(t16, t6, t12, t13)[0]
    t17 = npdf(h_2)
    t18 = -h_1
    t19 = t10*(-c_12*h_2 - t18)
    t20 = -c_23*h_2 - t4
    t21 = c_23 + 1
    t22 = 1 - c_23
    t23 = 1/math.sqrt(t21*t22)
    t24 = t20*t23
    t25 = -c_12*c_23 + c_13
    t26 = t10*t23*t25
    t27 = t26 + 1
    t28 = 1 - t26
    P_2 = t17*orthants(t19, t24, t27, t28)[0]
    t29 = t23*t3*(c_12 - c_13*c_23)
    P_3 = orthants(t3*(-c_13*h_3 - t18), t23*(-c_23*h_3 - t14), t29 + 1, 1 - t29)[0]*npdf(h_3)
    t30 = 1/math.sqrt(t12*t13)
    P_12 = t0*t10*ndtr(t30*(-t15*t3*t7/(t8*t9) + t6))*npdf(t16)
    t31 = P_12*c_12
    P_13 = t0*t3*ndtr(t30*(t16 - t10*t5*t7/(t1*t2)))*npdf(t6)
    t32 = P_13*c_13
    P_11 = -P_1*h_1 - t31 - t32
    P_23 = t17*t23*ndtr((-t10*t20*t25/(t21*t22) + t19)/math.sqrt(t27*t28))*npdf(t24)
    t33 = P_23*c_23
    P_22 = -P_2*h_2 - t31 - t33
    P_33 = -P_3*h_3 - t32 - t33
    return P_1, P_2, P_3, P_11, P_12, P_13, P_22, P_23, P_33


@kernel
def logarithm(Z: float, Z_1: float, Z_2: float, Z_3: float, Z_11: float, Z_12: float, Z_13: float, Z_22: float, Z_23: float, Z_33: float) -> tuple[float, float, float, float, float, float, float, float, float, float]:
    """Z ln Z, then the gradient and the Hessian's upper triangle of ln Z."""
    entropy = Z*math.log(Z)
    inverse = 1/Z
    g_1 = Z_1*inverse
    g_2 = Z_2*inverse
    g_3 = Z_3*inverse
    t0 = inverse**2
    H_11 = -Z_1**2*t0 + Z_11*inverse
    t1 = Z_1*t0
    H_12 = Z_12*inverse - Z_2*t1
    H_13 = Z_13*inverse - Z_3*t1
    H_22 = -Z_2**2*t0 + Z_22*inverse
    H_23 = -Z_2*Z_3*t0 + Z_23*inverse
    H_33 = -Z_3**2*t0 + Z_33*inverse
    return entropy, g_1, g_2, g_3, H_11, H_12, H_13, H_22, H_23, H_33
