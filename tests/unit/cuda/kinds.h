/* Small recipes that have every kernel between them, in each of its forms. */
#pragma once

static const char *const kernel_kinds[] = {
    /* Teams of several warps, and of less than one. */
    "format=mono12p samples=1664 lines=19 background=frame-mean fixed_pattern=min-variance "
    "resample=poly:0,1600 dispersion=poly:0,0,9 scale=db output=u8 range=40:140 average=11",
    "format=cf64 samples=96 channels=6 lines=9 background=highpass:3 scale=complex",
    "format=s16 samples=3000 lines=3 length=4096 hop=1000 background=line-mean",
    "format=cs16iiqq samples=99 channels=2 layout=planar lines=5 swap_iq=yes",
    /* Its twiddles' addresses need opaque(). */
    "format=raw14 samples=200 lines=31 background=highpass:51 resample=poly:0,199 "
    "interpolation=linear spectrum=centered bins=0:44 scale=db average=all",
    /* Two stages. */
    "format=s16 samples=40000 lines=2 background=line-mean resample=poly:0,39000 scale=db",
    "format=cu8 samples=99 fft_size=32768 lines=19 fixed_pattern=min-variance average=12",
    "format=cs24 samples=36000 lines=2 offset=0.3",
    /* Around cuFFT. */
    "format=u32 samples=74 lines=19 background=highpass:9 fixed_pattern=min-variance",
    /* A filter bank that slides, one that does not, and channels that are sorted. No transform. */
    "format=cs12 samples=50 channels=3 lines=9 length=24 hop=12 polyphase=11 sample_rate=9e3 "
    "weighting=a",
    "format=s16 samples=37 lines=22 polyphase=9 background=line-mean",
    "format=cs24 samples=592 fft_size=4096 channels=22 lines=2 bins=0:40 average=2",
    "format=cf32 samples=37 lines=19 transform=none background=frame-mean average=3",
    /* A fused kernel that is its own filter bank: for a share of the channels, and for products. */
    "format=cs12 samples=40 channels=8 lines=7 length=24 hop=16 polyphase=2 scale=db",
    "format=s8 samples=768 channels=2 lines=10 polyphase=3 background=line-mean combine=stokes "
    "average=17",
    /* Products in the fused kernel: of teams with barriers of their own, and of sorted channels. */
    "format=cf32 samples=99 fft_size=1575 channels=3 layout=planar lines=10 background=line-mean "
    "combine=h1 reference_channel=1 average=17 scale=complex",
    "format=s24 samples=1500 channels=9 lines=1 length=600 hop=133 fft_size=4096 bins=2000:2049 "
    "combine=cross reference_channel=8 average=16 normalize=rms scale=complex",
    /* The frame stage. */
    "format=s8 samples=32 channels=2 lines=70 combine=stokes average=37 bands=1:3,2:9",
    "format=s16 samples=32 channels=3 lines=70 combine=h1 average=37 scale=db",
    "format=cf32 samples=16 channels=2 lines=70 combine=sum average=37 average_mode=kurtosis",
    "format=cs16 samples=40 channels=4 lines=48 line_fft=auto combine=sum scale=db "
    "detect=cfar:1,2,3 max_detections=300",
    "format=cs16 samples=40 channels=4 lines=34 line_fft=37 transmitters=2 channel_fft=8 "
    "average=37 average_mode=pulse-pair bands=-9:2,3:4",
    "format=u8 samples=64 lines=36 flip=odd scan=sinusoid average=18 repeats=3 repeat_mode=speckle",
};
